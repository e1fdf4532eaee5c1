"""A sparse gradient keeps numpy-backed indices alive, so the autograd thread frees the array.

It does so without the GIL, and numpy then touches the interpreter if any array was ever exported as a buffer.
"""
import sys
import time

import numpy

if "--pandas" in sys.argv:
    import pandas  # noqa: F401
elif "--plain" not in sys.argv:
    memoryview(numpy.zeros(1))

import torch
from torch.autograd import Variable

layer = torch.nn.Embedding(3, 2, sparse="--dense" not in sys.argv)
# Keep no name for the array or its tensor: the graph must be their only owner.
total = layer(Variable(torch.from_numpy(numpy.array([0, 2], dtype="int64")))).sum()
total.backward()
time.sleep(0.2)  # torch 1.8.0 can hang in ~Engine if it exits right after backward()
print("DONE")
