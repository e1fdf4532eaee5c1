title: Reading Parquet without columns in batches of zero rows divides by zero
source: https://github.com/apache/arrow/issues/46811
cause: >-
  Inferred: with no columns to read, the reader counts its batches by dividing the rows by the batch size.
notes: >-
  The fix raises ValueError, which the script catches.
needs: pyarrow>=3
expect:
  - {when: "pyarrow>=11,<21", outcome: fpe, frame: GetRecordBatchReader}
  - {when: pyarrow>=21, outcome: pass}
variants:
  zero-rows: {}
  one-row: {role: control, args: --one-row, description: Batches of one row.}
environments:
  pyarrow-20.0.0: {python: '3.13', date: 2025-04-27, conda-date: latest, pypi: [pyarrow==20.0.0], imports: [pyarrow.parquet]}
  pyarrow-21.0.0: {python: '3.13', date: 2025-07-18, conda-date: latest, pypi: [pyarrow==21.0.0], imports: [pyarrow.parquet]}
