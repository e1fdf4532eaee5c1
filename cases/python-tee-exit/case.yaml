title: An itertools.tee object crashes the interpreter at exit
source: https://github.com/python/cpython/issues/115874
notes: 'python 3.12.0 to 3.12.2: segfault. Last good: 3.11.17. First fixed: 3.12.3.'
packages: [python]
run: cpython_tee_exit.py
expect:
  - {when: [python==3.11.17], outcome: pass}
  - {when: [python==3.12.0], outcome: segfault}
  - {when: [python==3.12.2], outcome: segfault}
  - {when: [python==3.12.3], outcome: pass}
