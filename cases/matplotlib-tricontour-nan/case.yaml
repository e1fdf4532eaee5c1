title: tricontourf crashes when some heights are NaN
source: https://github.com/matplotlib/matplotlib/issues/10167
notes: 'matplotlib 3.1.0: segfault (already bad at the oldest release in range). First fixed: 3.1.1.'
packages: [matplotlib]
needs: [numpy]
run: matplotlib_tricontour_nan.py
expect:
  - {when: [matplotlib==3.1.0, python==3.7.*], outcome: segfault}
  - {when: [matplotlib==3.1.1, python==3.7.*], outcome: pass}
