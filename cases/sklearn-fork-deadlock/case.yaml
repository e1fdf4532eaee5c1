title: OpenMP code deadlocks in a forked child
source: https://github.com/scikit-learn/scikit-learn/issues/19272
cause: >-
  The child inherits libgomp's team of threads, but not the threads, and waits for them.
notes: >-
  No release up to 1.7.2 was found to be fixed.
packages: scikit-learn
needs: numpy
timeout: 15
expect:
  - {when: scikit-learn==0.22.*, outcome: pass}
  - {when: "scikit-learn>=0.23,<=1.7.2", outcome: hang, frame: libgomp}
variants:
  two-threads: {variables: {OMP_NUM_THREADS: 2}}
  one-thread: {role: workaround, variables: {OMP_NUM_THREADS: 1}, description: Use one OpenMP thread.}
environments:
  scikit-learn-0.22.2.post1: {python: '3.8', date: 2020-05-12, conda-date: latest, pypi: [scikit-learn==0.22.2.post1], imports: [numpy, sklearn.cluster]}
  scikit-learn-0.23.0: {python: '3.8', date: 2020-05-12, conda-date: latest, pypi: [scikit-learn==0.23.0], imports: [numpy, sklearn.cluster]}
