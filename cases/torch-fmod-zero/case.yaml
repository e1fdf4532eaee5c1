title: An integer fmod by zero raises SIGFPE
source: https://github.com/pytorch/pytorch/pull/41948
cause: >-
  The integer kernel divides without checking for zero.
fix: https://github.com/pytorch/pytorch/pull/41948
needs: torch>=1.0
expect:
  - {when: torch<1.7, outcome: fpe, frame: "fmod|libtorch"}
  - {outcome: error, exception: ZeroDivisionError}
