"""Make a deep copy of a ring that has no points."""
import copy
import sys

from shapely.geometry import LinearRing

ring = LinearRing([(0, 0), (2, 0), (0, 2)]) if "--triangle" in sys.argv else LinearRing()
try:
    print(copy.deepcopy(ring))
except ValueError as refusal:
    print("refused:", refusal)
