"""Median-filter short one-dimensional signals with a window much longer than they are."""
import sys

import numpy
from scipy.ndimage import median_filter

shape = (1, -1) if "--two-dimensions" in sys.argv else (-1,)
for length in range(2, 40):
    signal = numpy.linspace(1, 2, length).reshape(shape)
    median_filter(signal, size=signal.shape[:-1] + (2001,), mode="mirror")
