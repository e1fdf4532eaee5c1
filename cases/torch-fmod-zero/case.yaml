title: An integer fmod by zero raises SIGFPE
source: https://github.com/pytorch/pytorch/pull/41948
cause: >-
  The integer kernel divides without checking for zero.
fix: https://github.com/pytorch/pytorch/pull/41948
needs: torch>=1.0
expect:
  - {when: torch<1.7, outcome: fpe, frame: "fmod|libtorch"}
  - {outcome: error, exception: ZeroDivisionError}
environments:
  torch-1.7.0: {python: '3.8', date: 2020-07-28, conda-date: latest, pypi: [torch==1.7.0], imports: [torch]}
