title: The remainder of the smallest integer by -1 raises SIGFPE
source: https://github.com/numpy/numpy/issues/7946
notes: 'numpy 1.23.2: fpe (already bad at the oldest release in range). First fixed: 1.23.3.'
packages: [numpy]
run: numpy_intmin_remainder.py
expect:
  - {when: [numpy==1.23.2, python==3.10.*], outcome: fpe}
  - {when: [numpy==1.23.3, python==3.10.*], outcome: pass}
