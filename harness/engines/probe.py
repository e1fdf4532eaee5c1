"""A program that prints the start of a file, for proving that a daemon can run containers.

It is written out as machine code so that the proof needs no download: with images from a registry, a run
must work without conda-forge.
"""

import struct

_CODE = bytes.fromhex(
    "488b7c2410 31f6 b802000000 0f05"  # descriptor = open(argv[1], O_RDONLY)
    "89c7 ba00200000 4829d4 4889e6 31c0 0f05"  # length = read(descriptor, buffer on the stack, 8192)
    "89c2 bf01000000 89f8 0f05"  # write(1, buffer, length)
    "31ff b83c000000 0f05"  # exit(0)
)
_ADDRESS = 0x400000
_HEADERS = 64 + 56
_SIZE = _HEADERS + len(_CODE)

# The header of an x86-64 executable, that of its one readable and executable segment, and the code.
PROBE = (
    struct.pack("<16sHHIQQQIHHH6x", b"\x7fELF\2\1\1", 2, 62, 1, _ADDRESS + _HEADERS, 64, 0, 0, 64, 56, 1)
    + struct.pack("<IIQQQQQQ", 1, 5, 0, _ADDRESS, _ADDRESS, _SIZE, _SIZE, 4096)
    + _CODE
)
