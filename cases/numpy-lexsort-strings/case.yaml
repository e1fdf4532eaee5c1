title: lexsort crashes on StringDType keys
source: https://github.com/numpy/numpy/issues/27984
cause: >-
  The sort releases the GIL for this dtype, and then asks Python whether an error is set.
fix: https://github.com/numpy/numpy/pull/27992
needs: numpy>=2
expect:
  - {when: "numpy>=2.1.3,<2.2.1", outcome: segfault, frame: PyArray_LexSort}
  - {when: numpy>=2.2.1, outcome: pass}
variants:
  string-dtype: {}
  fixed-width: {role: workaround, args: --fixed-width, description: Sort strings of a fixed width.}
environments:
  numpy-2.2.0: {python: '3.12', date: 2024-12-08, conda-date: latest, pypi: [numpy==2.2.0], imports: [numpy]}
  numpy-2.2.1: {python: '3.12', date: 2024-12-21, conda-date: latest, pypi: [numpy==2.2.1], imports: [numpy]}
