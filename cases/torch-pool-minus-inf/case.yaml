title: Backward through adaptive max pooling of -inf corrupts the heap
source: https://github.com/pytorch/pytorch/issues/40131
cause: >-
  No element beats the starting maximum, so the winner's index stays -1. Inferred: backward() then writes just
  before the gradient's buffer, and glibc notices when that is freed.
fix: https://github.com/pytorch/pytorch/pull/40665
needs: torch>=1.0
expect:
  - {when: torch<1.7, outcome: [segfault, abort]}
  - pass
variants:
  minus-inf: {}
  finite: {role: workaround, args: --finite, description: Mask with -1e9 instead of -inf.}
