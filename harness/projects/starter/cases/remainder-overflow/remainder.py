import sys

import numpy as np

lowest = np.full(3, np.iinfo("int64").min, dtype="int64")
print(lowest % np.full(3, int(sys.argv[1]), dtype="int64"))
