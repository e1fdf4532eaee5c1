title: A gradient hook that removes itself crashes backward()
source: https://github.com/pytorch/pytorch/issues/58354
notes: 'torch 1.9.1: segfault (already bad at the oldest release in range). First fixed: 1.10.0 (also changed: setuptools
  58.2.0 added).'
packages: [torch]
run: torch_hook_removes_itself.py
expect:
  - {when: [torch==1.9.1, python==3.9.*], outcome: segfault}
  - {when: [torch==1.10.0, python==3.9.*], outcome: pass}
