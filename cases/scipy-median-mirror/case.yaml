title: A one-dimensional median filter in mirror mode corrupts the heap
source: https://github.com/scipy/scipy/issues/22250
cause: >-
  Inferred: the one-dimensional fast path, new in 1.15, leaves the array's bounds when half the window is
  longer than the signal.
fix: https://github.com/scipy/scipy/pull/22608
notes: >-
  The damage is found in a different place each time, so no frame is expected.
packages: scipy
needs: numpy
expect:
  - {when: "scipy>=1.15.0,<1.15.3", outcome: [segfault, abort]}
  - pass
variants:
  one-dimension: {}
  one-row: {role: workaround, args: --two-dimensions, description: Filter the signal as one row of a matrix.}
environments:
  scipy-1.14.1: {python: '3.13', date: 2025-01-03, conda-date: latest, pypi: [scipy==1.14.1], imports: [numpy, scipy.ndimage]}
  scipy-1.15.0: {python: '3.13', date: 2025-01-03, conda-date: latest, pypi: [scipy==1.15.0], imports: [numpy, scipy.ndimage]}
  scipy-1.15.2: {python: '3.13', date: 2025-01-11, conda-date: latest, pypi: [scipy==1.15.2], imports: [numpy, scipy.ndimage]}
  scipy-1.15.3: {python: '3.13', date: 2025-01-11, conda-date: latest, pypi: [scipy==1.15.3], imports: [numpy, scipy.ndimage]}
