title: A gradient hook that removes itself crashes backward()
source: https://github.com/pytorch/pytorch/issues/58354
cause: >-
  Removing the hook drops the last reference to its function. torch then asks the freed function for its name.
fix: https://github.com/pytorch/pytorch/pull/61250
notes: >-
  Without the debug allocator, the freed function can still be read in some environments.
needs: torch>=1.0
variables: {PYTHONMALLOC: debug}
expect:
  - {when: "torch>=1.3,<1.10", outcome: segfault, frame: hook_name}
  - pass
variants:
  last-reference: {}
  keep: {role: workaround, args: --keep, description: Hold another reference to the hook.}
environments:
  torch-1.9.1: {python: '3.9', date: 2021-09-20, conda-date: latest, pypi: [torch==1.9.1], imports: [torch]}
  torch-1.10.0: {python: '3.9', date: 2021-10-21, conda-date: latest, pypi: [torch==1.10.0], imports: [torch]}
