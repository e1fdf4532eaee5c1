title: A convolution in a forked DataLoader worker crashes or hangs
featured: true
source: https://github.com/pytorch/pytorch/issues/53565
cause: >-
  The parent's convolution caches OpenMP's thread count. The forked worker has one thread, but oneDNN
  still asks libgomp for the parent's team.
fix: https://github.com/pytorch/pytorch/pull/53871
notes: >-
  Threads are set through variables, since torch.set_num_threads() leads to another crash that prints the
  same text.
needs: torch>=0.4
run: conv_worker.py
timeout: 15
variables: {OMP_NUM_THREADS: 8, MKL_DYNAMIC: FALSE}
expect:
  - {when: torch==1.8.0, outcome: segfault, frame: "dnnl|mkldnn"}
  - pass
variants:
  eight-threads:
    description: conv1d in the parent and then in a worker, with eight OpenMP threads.
  two-threads:
    description: The same with two OpenMP threads.
    variables: {OMP_NUM_THREADS: 2}
    expect:
      - {when: torch==1.8.0, outcome: hang, frame: libgomp}
      - pass
  conv2d:
    description: conv2d in the parent and then in a worker, with eight OpenMP threads.
    args: --dims 2
  no-parent-call:
    role: control
    description: Only the worker runs the convolution.
    args: --no-warm
  short-input:
    role: control
    description: An input too short for oneDNN to be chosen.
    args: --length 20480
  kernel-1:
    role: control
    description: A kernel of size 1.
    args: --kernel 1
  no-workers:
    role: workaround
    description: Load the data in the main process (num_workers=0).
    args: --workers 0
  spawn:
    role: workaround
    description: Start the workers with multiprocessing_context="spawn".
    needs: torch>=1.2
    args: --start spawn
