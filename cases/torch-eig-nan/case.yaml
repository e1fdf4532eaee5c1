title: linalg.eig crashes in MKL on a matrix of NaNs
source: https://github.com/pytorch/pytorch/issues/61251
notes: 'torch 1.10.2: segfault (already bad at the oldest release in range). First fixed: 1.11.0 (also changed:
  setuptools 60.5.0 removed).'
packages: [torch]
run: torch_eig_nan.py
expect:
  - {when: [torch==1.10.2, python==3.9.*], outcome: segfault}
  - {when: [torch==1.11.0, python==3.9.*], outcome: pass}
