title: A Timedelta crashes pandas 3.0.4 beside an older numpy
source: https://github.com/pandas-dev/pandas/issues/66083
notes: 'pandas 3.0.4: segfault. Last good: 3.0.3. First fixed: 3.0.5.'
packages: [pandas, numpy]
run: pandas_numpy_abi.py
expect:
  - {when: [pandas==3.0.3, numpy==2.3.5, python==3.14.*], outcome: pass}
  - {when: [pandas==3.0.4, numpy==2.3.5, python==3.14.*], outcome: segfault}
  - {when: [pandas==3.0.5, numpy==2.3.5, python==3.14.*], outcome: pass}
