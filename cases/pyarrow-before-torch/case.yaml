title: Importing pyarrow before torch crashes
source: https://github.com/uber/petastorm/issues/410
notes: 'pyarrow 0.14.0: segfault (already bad at the oldest release in range). First fixed: 0.14.1.'
packages: [pyarrow, torch]
run: torch_pyarrow_order.py
expect:
  - {when: [pyarrow==0.14.0, torch==1.3.1, python==3.7.*], outcome: segfault}
  - {when: [pyarrow==0.14.1, torch==1.3.1, python==3.7.*], outcome: pass}
