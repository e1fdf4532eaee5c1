"""Read a Parquet file that has no columns in batches of zero rows."""
import io
import sys

import pyarrow.parquet

file = io.BytesIO()
pyarrow.parquet.write_table(pyarrow.table({}), file)
size = 1 if "--one-row" in sys.argv else 0
try:
    print(list(pyarrow.parquet.ParquetFile(file).iter_batches(size)))
except ValueError as refusal:
    print("refused:", refusal)
