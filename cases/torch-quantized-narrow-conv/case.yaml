title: A quantized depthwise convolution of a narrow image corrupts the heap
source: https://github.com/pytorch/pytorch/issues/41406
cause: >-
  FBGEMM's depthwise kernel mishandles an output that is narrower than the padding. Inferred: it writes past
  the output's end, and needs a CPU with AVX2.
fix: https://github.com/pytorch/FBGEMM/pull/395
needs: torch>=1.3
cpu: avx2
expect:
  - {when: torch<1.7, outcome: [segfault, abort]}
  - pass
