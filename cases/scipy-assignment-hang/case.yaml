title: linear_sum_assignment never returns
source: https://github.com/scipy/scipy/issues/6370
notes: >-
  The matrix holds only NaN. Fixed releases refuse it.
packages: scipy
needs: numpy
timeout: 5
expect:
  - {when: "scipy>=0.18.1,<1", outcome: hang}
  - {when: scipy>=1, outcome: error, exception: ValueError}
environments:
  scipy-0.19.1: {python: '3.6', date: 2017-06-23, conda-date: latest, pypi: [scipy==0.19.1], imports: [numpy, scipy.optimize]}
  scipy-1.0.0: {python: '3.6', date: 2017-06-23, conda-date: latest, pypi: [scipy==1.0.0], imports: [numpy, scipy.optimize]}
