"""Sort by two keys that are arrays of variable-width strings."""
import sys

import numpy

dtype = "U8" if "--fixed-width" in sys.argv else numpy.dtypes.StringDType()
towns = numpy.array(["Oslo", "Bergen", "Oslo"], dtype)
streets = numpy.array(["b", "c", "a"], dtype)
assert numpy.lexsort([streets, towns]).tolist() == [1, 2, 0]
