title: The remainder of the smallest integer by -1 raises SIGFPE
source: https://github.com/numpy/numpy/issues/7946
cause: >-
  The quotient does not fit, so the processor traps, and the loop did not check for it.
needs: numpy
expect:
  - {when: "numpy>=1.13,<1.23.3", outcome: fpe, frame: umath}
  - {when: numpy>=1.23.3, outcome: pass}
