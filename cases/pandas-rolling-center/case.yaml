title: A centred rolling window reads out of bounds
source: https://github.com/pandas-dev/pandas/issues/35552
notes: 'pandas 1.1.0: segfault. Last good: 1.0.5. First fixed: 1.1.1.'
packages: [pandas]
run: pandas_rolling_center.py
variables: {PYTHONMALLOC: debug}
expect:
  - {when: [pandas==1.0.5, python==3.8.*], outcome: pass}
  - {when: [pandas==1.1.0, python==3.8.*], outcome: segfault}
  - {when: [pandas==1.1.1, python==3.8.*], outcome: pass}
