title: An integer fmod by zero raises SIGFPE
source: https://github.com/pytorch/pytorch/pull/41948
notes: 'torch 1.6.0: fpe (already bad at the oldest release in range). First fixed: 1.7.0 (it ends in RuntimeError:
  ZeroDivisionError; also changed: dataclasses 0.7 added and typing-extensions 3.7.4.2 added).'
packages: [torch]
run: torch_fmod_zero.py
expect:
  - {when: [torch==1.6.0, python==3.8.*], outcome: fpe}
  - {when: [torch==1.7.0, python==3.8.*], outcome: error, exception: RuntimeError}
