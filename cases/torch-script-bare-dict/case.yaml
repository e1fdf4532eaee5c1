title: Scripting a function with a bare Dict annotation crashes
source: https://github.com/pytorch/pytorch/issues/43530
cause: >-
  The placeholders inside a bare Dict have no TorchScript type, so the type of the dictionary is built from
  null pointers.
fix: https://github.com/pytorch/pytorch/pull/44334
notes: >-
  The fix raises RuntimeError, which the script catches. Under Python 3.6 a bare Dict is a class, and is
  refused for another reason.
packages: torch
needs: python>=3.7
expect:
  - {when: "torch>=1.5.1,<1.7", outcome: segfault, frame: DictType}
  - {when: torch>=1.7, outcome: pass}
variants:
  bare: {}
  typed: {role: workaround, args: --typed, description: "Give the types, as in Dict[str, float]."}
