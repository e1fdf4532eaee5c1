title: view_as_complex crashes on a tensor without dimensions
source: https://github.com/pytorch/pytorch/issues/44061
notes: 'torch 1.6.0: segfault (already bad at the oldest release in range). First fixed: 1.7.0 (also changed: dataclasses
  0.7 added and typing-extensions 3.7.4.2 added).'
packages: [torch]
run: torch_complex_scalar.py
expect:
  - {when: [torch==1.6.0, python==3.8.*], outcome: segfault}
  - {when: [torch==1.7.0, python==3.8.*], outcome: pass}
