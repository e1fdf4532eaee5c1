title: linear_sum_assignment never returns
source: https://github.com/scipy/scipy/issues/6370
notes: 'scipy 0.19.1: hang (already bad at the oldest release in range). First fixed: 1.0.0 (it ends in ValueError:
  matrix contains invalid numeric entries).'
packages: [scipy]
needs: [numpy]
run: scipy_assignment_hang.py
timeout: 5
expect:
  - {when: [scipy==0.19.1, python==3.6.*], outcome: hang}
  - {when: [scipy==1.0.0, python==3.6.*], outcome: error, exception: ValueError}
