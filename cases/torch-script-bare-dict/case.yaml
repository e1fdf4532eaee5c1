title: Scripting a function with a bare Dict annotation crashes
source: https://github.com/pytorch/pytorch/issues/43530
notes: 'torch 1.6.0: segfault (already bad at the oldest release in range). First fixed: 1.7.0 (also changed: dataclasses
  0.7 added and typing-extensions 3.7.4.2 added).'
packages: [torch]
run: torch_script_bare_dict.py
expect:
  - {when: [torch==1.6.0, python==3.8.*], outcome: segfault}
  - {when: [torch==1.7.0, python==3.8.*], outcome: pass}
