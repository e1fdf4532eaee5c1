title: view_as_complex crashes on a tensor without dimensions
source: https://github.com/pytorch/pytorch/issues/44061
cause: >-
  The size of the last dimension is read without checking that there is one.
fix: https://github.com/pytorch/pytorch/pull/44175
notes: >-
  The fix raises RuntimeError, which the script catches.
needs: torch>=1.6
expect:
  - {when: torch==1.6.0, outcome: segfault, frame: view_as_complex}
  - pass
