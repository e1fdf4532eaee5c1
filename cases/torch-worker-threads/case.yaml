title: set_num_threads() in the parent crashes a forked DataLoader worker
source: https://github.com/pytorch/pytorch/issues/54752
notes: 'torch 1.8.0 to 1.8.1: segfault. Last good: 1.7.1. First fixed: 1.9.0 (also changed: numpy 1.20.1 removed).'
packages: [torch]
run: torch_worker_threads.py
expect:
  - {when: [torch==1.7.1, python==3.8.*], outcome: pass}
  - {when: [torch==1.8.0, python==3.8.*], outcome: segfault}
  - {when: [torch==1.8.1, python==3.8.*], outcome: segfault}
  - {when: [torch==1.9.0, python==3.9.*], outcome: pass}
