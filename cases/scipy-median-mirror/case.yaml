title: A one-dimensional median filter in mirror mode corrupts the heap
source: https://github.com/scipy/scipy/issues/22250
notes: 'scipy 1.15.0 to 1.15.2: segfault. Last good: 1.14.1. First fixed: 1.15.3.'
packages: [scipy]
needs: [numpy]
run: scipy_median_mirror.py
expect:
  - {when: [scipy==1.14.1, python==3.13.*], outcome: pass}
  - {when: [scipy==1.15.0, python==3.13.*], outcome: segfault}
  - {when: [scipy==1.15.2, python==3.13.*], outcome: segfault}
  - {when: [scipy==1.15.3, python==3.13.*], outcome: pass}
