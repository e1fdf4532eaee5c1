title: Backward through adaptive max pooling of -inf corrupts the heap
source: https://github.com/pytorch/pytorch/issues/40131
notes: 'torch 1.6.0: abort (already bad at the oldest release in range). First fixed: 1.7.0 (also changed: dataclasses
  0.7 added and typing-extensions 3.7.4.2 added).'
packages: [torch]
run: torch_pool_minus_inf.py
expect:
  - {when: [torch==1.6.0, python==3.8.*], outcome: [segfault, abort]}
  - {when: [torch==1.7.0, python==3.8.*], outcome: pass}
