title: Plotting dates inside training_step crashes the garbage collector
featured: true
source: https://github.com/Lightning-AI/pytorch-lightning/issues/11925
cause: >-
  pandas 1.4.0 to 1.4.2 keep inspect.stack() in a reference cycle, which traps the optimizer's p.grad.
  torch then lets the collector clear a tensor that C++ still holds.
fix: https://github.com/pytorch/pytorch/pull/75933
notes: >-
  That this pull request is the fix is inferred from its subject and its release. Through Lightning the
  crash depends on when the collector runs, so a pass there proves less than a pass of torch-only.
packages: [torch, pandas, matplotlib, pytorch-lightning]
needs: torch>=0.4
variants:
  lightning:
    description: Four plots of a DatetimeIndex in each training_step.
    needs: &plotting [pytorch-lightning>=1.0, pandas, matplotlib]
    run: lightning_plot.py
    expect:
      - when: [torch==1.10.2, "pandas>=1.4.0,<1.4.3", matplotlib<3.5.2]
        outcome: segfault
        frame: THPVariable_subclass_dealloc
      - {when: torch<1.10, outcome: pass}
      - {when: torch>=1.12, outcome: pass}
  torch-only:
    description: An optimizer's closure that keeps inspect.stack() in a local variable.
    run: closure_stack.py
    expect:
      - {when: "torch>=1.10,<1.12", outcome: segfault, frame: THPVariable_subclass_dealloc}
      - pass
  no-plot:
    role: control
    description: The same training without the plots.
    needs: *plotting
    run: lightning_plot.py --no-plot
  date2num:
    role: workaround
    description: Convert the dates with matplotlib.dates.date2num before plotting.
    needs: *plotting
    run: lightning_plot.py --date2num
