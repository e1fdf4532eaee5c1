title: A read of address 8
packages: python
expect:
  - {when: python<3.12, outcome: segfault}
  - pass
variants:
  bad: {args: crash}
  raises: {args: raise, role: control, expect: error}
  modern: {needs: python>=3.12}
