title: pyarrow sometimes aborts as the interpreter exits
source: https://github.com/apache/arrow/issues/34314
notes: >-
  A race at exit, whose rate depends on the machine's load. It can also hang in ThreadPool::Shutdown. No fixed
  release is known.
needs: pyarrow>=11
timeout: 10
expect:
  - {when: pyarrow<=27, outcome: [abort, hang, pass]}
environments:
  pyarrow-11.0.0: {python: '3.11', date: 2023-01-27, conda-date: latest, pypi: [pyarrow==11.0.0], imports: [pyarrow, pyarrow.parquet]}
  pyarrow-12.0.0: {python: '3.11', date: 2023-05-02, conda-date: latest, pypi: [pyarrow==12.0.0], imports: [pyarrow, pyarrow.parquet]}
