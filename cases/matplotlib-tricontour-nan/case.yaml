title: tricontourf crashes when some heights are NaN
source: https://github.com/matplotlib/matplotlib/issues/10167
cause: >-
  The contour tracer takes all heights to be finite. Inferred: with NaN it finds no edge to leave a triangle
  by, and follows an invalid index.
fix: https://github.com/matplotlib/matplotlib/pull/14040
notes: >-
  The fix raises ValueError, which the script catches.
packages: matplotlib
needs: numpy
expect:
  - {when: "matplotlib>=3.0.2,<3.1.1", outcome: segfault, frame: TriContourGenerator}
  - {when: matplotlib>=3.1.1, outcome: pass}
environments:
  matplotlib-3.1.0: {python: '3.7', date: 2019-05-18, conda-date: latest, pypi: [matplotlib==3.1.0], imports: [numpy, matplotlib.figure]}
  matplotlib-3.1.1: {python: '3.7', date: 2019-05-18, conda-date: latest, pypi: [matplotlib==3.1.1], imports: [numpy, matplotlib.figure]}
