title: An empty variable-length array crashes h5py
source: https://github.com/h5py/h5py/issues/1245
packages: h5py
needs: numpy
expect:
  - {when: "h5py>=2.7.1,<2.10", outcome: segfault, frame: H5T_convert}
  - {when: h5py>=2.10, outcome: pass}
environments:
  h5py-2.9.0: {python: '3.7', date: 2018-12-20, conda-date: latest, pypi: [h5py==2.9.0], imports: [h5py, numpy]}
  h5py-2.10.0: {python: '3.7', date: 2018-12-20, conda-date: latest, pypi: [h5py==2.10.0], imports: [h5py, numpy]}
