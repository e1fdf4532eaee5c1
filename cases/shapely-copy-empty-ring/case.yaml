title: Deep-copying an empty LinearRing crashes in GEOS
source: https://github.com/shapely/shapely/issues/1410
notes: 'shapely 1.8.5.post1: segfault (already bad at the oldest release in range). First fixed: 2.0.0 (also changed:
  numpy 1.23.5 added).'
packages: [shapely]
run: shapely_copy_empty_ring.py
expect:
  - {when: [shapely==1.8.5.post1, python==3.10.*], outcome: segfault}
  - {when: [shapely==2.0.0, python==3.10.*], outcome: pass}
