title: backward() through a sparse embedding crashes once pandas is imported
featured: true
source: https://github.com/maciejkula/spotlight/issues/42
cause: >-
  The autograd thread frees a numpy array without holding the GIL. Importing pandas exports an array as a
  buffer, after which numpy touches the interpreter whenever it frees one.
fix: https://github.com/pytorch/pytorch/pull/2581
notes: >-
  torch below 1.0 comes only from PyTorch's own download address. Where that cannot be reached, those cells
  are unavailable, and the crash itself is not shown.
packages: torch
needs: [torch, numpy]
run: sparse_embedding.py
expect:
  - {when: torch<0.3, outcome: segfault, frame: "array_dealloc|NumpyArrayAllocator"}
  - pass
variants:
  pandas:
    description: Import pandas, then call backward() through a sparse embedding of numpy indices.
    needs: pandas
    args: --pandas
  buffer:
    description: The same without pandas, after a memoryview of any numpy array.
  no-pandas:
    role: control
    description: Neither pandas nor a buffer.
    args: --plain
  dense:
    role: workaround
    description: Use a dense embedding (sparse=False).
    needs: pandas
    args: --pandas --dense
