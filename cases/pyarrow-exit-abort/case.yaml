title: pyarrow sometimes aborts as the interpreter exits
source: https://github.com/apache/arrow/issues/34314
notes: 'pyarrow 11.0.0 to 12.0.0: intermittent abort (already bad at the oldest release in range). No fix found
  (still bad at the newest release in range).'
packages: [pyarrow]
run: pyarrow_exit_abort.py
expect:
  - {when: [pyarrow==11.0.0, python==3.11.*], outcome: [abort, pass]}
  - {when: [pyarrow==12.0.0, python==3.11.*], outcome: [abort, pass]}
