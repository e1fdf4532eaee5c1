title: Importing pyarrow before torch crashes
source: https://github.com/uber/petastorm/issues/410
needs: [pyarrow, torch]
expect:
  - {when: ["pyarrow>=0.12.1,<0.14.1", torch==1.3.1], outcome: segfault, frame: libtorch}
  - {when: pyarrow>=0.14.1, outcome: pass}
