title: An itertools.tee object crashes the interpreter at exit
source: https://github.com/python/cpython/issues/115874
notes: >-
  Sorting the imports alphabetically hides the crash.
needs: python
expect:
  - {when: "python>=3.12.0,<3.12.3", outcome: segfault, frame: teedataobject_dealloc}
  - pass
environments:
  python-3.11.17: {python: 3.11.17}
  python-3.12.0: {python: 3.12.0}
  python-3.12.2: {python: 3.12.2}
  python-3.12.3: {python: 3.12.3}
