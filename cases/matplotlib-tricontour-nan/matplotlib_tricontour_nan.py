"""Fill contours over a triangulation in which some heights are NaN."""
import sys

import numpy
from matplotlib.figure import Figure

rows, columns = numpy.divmod(numpy.arange(64.0), 8)
heights = rows + columns
if "--finite" not in sys.argv:
    heights[columns > 4] = numpy.nan
try:
    Figure().add_subplot(111).tricontourf(columns, rows, heights)
except ValueError as refusal:
    print("refused:", refusal)
