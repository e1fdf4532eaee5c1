title: Reading Parquet without columns in batches of zero rows divides by zero
source: https://github.com/apache/arrow/issues/46811
notes: 'pyarrow 20.0.0: fpe (already bad at the oldest release in range). First fixed: 21.0.0.'
packages: [pyarrow]
run: pyarrow_parquet_batch_zero.py
expect:
  - {when: [pyarrow==20.0.0, python==3.13.*], outcome: fpe}
  - {when: [pyarrow==21.0.0, python==3.13.*], outcome: pass}
