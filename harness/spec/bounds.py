"""The limits on a project, far above real use. docs/yaml.md states them."""

from harness.spec.model import MIB

FILE_BYTES = 4 * MIB
NESTING = 32
# A long text counts as several values, so that aliases and axes cannot multiply it for free.
CHARACTERS_PER_VALUE = 64
FILE_VALUES = 500_000
MATRIX_VALUES = 20_000_000
FILLED_CHARACTERS = 4096
ENVIRONMENTS = 200_000
CELLS = 1_000_000
CASE_BYTES = 64 * MIB
CASE_ENTRIES = 10_000
NAME_CHARACTERS = 80
TIMEOUT_SECONDS = 7 * 24 * 3600
