title: set_num_threads() in the parent crashes a forked DataLoader worker
source: https://github.com/pytorch/pytorch/issues/54752
notes: >-
  It prints the same text as conv-dataloader, but is another crash.
needs: torch>=1.0
expect:
  - {when: torch==1.8.*, outcome: segfault, frame: pthreadpool_destroy}
  - pass
