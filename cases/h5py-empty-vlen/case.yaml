title: An empty variable-length array crashes h5py
source: https://github.com/h5py/h5py/issues/1245
notes: 'h5py 2.9.0: segfault (already bad at the oldest release in range). First fixed: 2.10.0.'
packages: [h5py]
needs: [numpy]
run: h5py_empty_vlen.py
expect:
  - {when: [h5py==2.9.0, python==3.7.*], outcome: segfault}
  - {when: [h5py==2.10.0, python==3.7.*], outcome: pass}
