title: linalg.eig crashes in MKL on a matrix of NaNs
source: https://github.com/pytorch/pytorch/issues/61251
cause: >-
  MKL's balancing step rejects the NaNs. Inferred: the next step runs anyway, with bounds that were never set.
fix: https://github.com/pytorch/pytorch/pull/67544
notes: >-
  The fix raises RuntimeError, which the script catches. MKL chooses its code by the CPU, and the crash
  was only ever measured on an AMD one with AVX2.
needs: torch>=1.9
cpu: [amd, avx2]
expect:
  - {when: torch<1.11, outcome: segfault, frame: mkl_lapack}
  - pass
