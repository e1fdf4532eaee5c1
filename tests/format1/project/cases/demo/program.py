import ctypes
import os
import sys

print(os.environ.get("API_TOKEN"))
if "raise" in sys.argv:
    raise ValueError("refused")
if "crash" in sys.argv and sys.version_info < (3, 12):
    ctypes.string_at(8)
