title: The remainder of the smallest integer by -1 raises SIGFPE
source: https://github.com/numpy/numpy/issues/7946
cause: >-
  The quotient does not fit, so the processor traps, and the loop did not check for it.
needs: numpy
expect:
  - {when: "numpy>=1.13,<1.23.3", outcome: fpe, frame: umath}
  - {when: numpy>=1.23.3, outcome: pass}
environments:
  numpy-1.23.2: {python: '3.10', date: 2022-08-14, conda-date: latest, pypi: [numpy==1.23.2], imports: [numpy]}
  numpy-1.23.3: {python: '3.10', date: 2022-09-09, conda-date: latest, pypi: [numpy==1.23.3], imports: [numpy]}
