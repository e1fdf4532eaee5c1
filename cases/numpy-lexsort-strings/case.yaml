title: lexsort crashes on StringDType keys
source: https://github.com/numpy/numpy/issues/27984
notes: 'numpy 2.2.0: segfault (already bad at the oldest release in range). First fixed: 2.2.1.'
packages: [numpy]
run: numpy_lexsort_strings.py
expect:
  - {when: [numpy==2.2.0, python==3.12.*], outcome: segfault}
  - {when: [numpy==2.2.1, python==3.12.*], outcome: pass}
