title: Importing pyarrow before torch crashes
source: https://github.com/uber/petastorm/issues/410
needs: [pyarrow, torch]
expect:
  - {when: ["pyarrow>=0.12.1,<0.14.1", torch==1.3.1], outcome: segfault, frame: libtorch}
  - {when: pyarrow>=0.14.1, outcome: pass}
environments:
  pyarrow-0.14.0-torch-1.3.1: {python: '3.7', date: 2019-07-04, conda-date: latest, pypi: [pyarrow==0.14.0, torch==1.3.1], imports: [pyarrow, torch]}
  pyarrow-0.14.1-torch-1.3.1: {python: '3.7', date: 2019-07-22, conda-date: latest, pypi: [pyarrow==0.14.1, torch==1.3.1], imports: [pyarrow, torch]}
