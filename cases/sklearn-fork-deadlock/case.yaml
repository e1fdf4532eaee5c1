title: OpenMP code deadlocks in a forked child
source: https://github.com/scikit-learn/scikit-learn/issues/19272
notes: 'scikit-learn 0.23.0: hang. Last good: 0.22.2.post1 (also changed: threadpoolctl 2.0.0 added). No fix found
  (still bad at the newest release in range).'
packages: [scikit-learn]
needs: [numpy]
run: sklearn_fork_deadlock.py
timeout: 15
expect:
  - {when: [scikit-learn==0.22.2.post1, python==3.8.*], outcome: pass}
  - {when: [scikit-learn==0.23.0, python==3.8.*], outcome: hang}
