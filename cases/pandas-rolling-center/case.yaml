title: A centred rolling window reads out of bounds
source: https://github.com/pandas-dev/pandas/issues/35552
notes: >-
  The read is silent unless it meets an unmapped page. Under Python 3.8 the debug allocator shows it; under
  3.7 it hides it.
needs: pandas
variables: {PYTHONMALLOC: debug}
expect:
  - {when: [pandas==1.1.0, python==3.8.*], outcome: segfault, frame: aggregations}
  - {when: pandas!=1.1.0, outcome: pass}
environments:
  pandas-1.0.5: {python: '3.8', date: 2020-07-28, conda-date: latest, pypi: [pandas==1.0.5], imports: [pandas]}
  pandas-1.1.0: {python: '3.8', date: 2020-07-28, conda-date: latest, pypi: [pandas==1.1.0], imports: [pandas]}
  pandas-1.1.1: {python: '3.8', date: 2020-08-20, conda-date: latest, pypi: [pandas==1.1.1], imports: [pandas]}
