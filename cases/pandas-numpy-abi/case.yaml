title: A Timedelta crashes pandas 3.0.4 beside an older numpy
source: https://github.com/pandas-dev/pandas/issues/66083
cause: >-
  The wheel does not match this numpy's binary interface.
notes: >-
  pandas 3.0.4 is yanked. With the numpy of its own day it passes.
needs: [pandas, numpy]
expect:
  - {when: [pandas==3.0.4, numpy==2.3.5], outcome: segfault, frame: timedeltas}
  - {when: pandas!=3.0.4, outcome: pass}
environments:
  pandas-3.0.3-numpy-2.3.5: {python: '3.14', date: 2026-05-11, conda-date: latest, pypi: [pandas==3.0.3, numpy==2.3.5], imports: [pandas]}
  pandas-3.0.4-numpy-2.3.5: {python: '3.14', date: 2026-06-28, conda-date: latest, pypi: [pandas==3.0.4, numpy==2.3.5], imports: [pandas]}
  pandas-3.0.5-numpy-2.3.5: {python: '3.14', date: 2026-07-22, conda-date: latest, pypi: [pandas==3.0.5, numpy==2.3.5], imports: [pandas]}
