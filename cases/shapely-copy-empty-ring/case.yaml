title: Deep-copying an empty LinearRing crashes in GEOS
source: https://github.com/shapely/shapely/issues/1410
cause: >-
  Inferred from the messages: GEOS refuses to give the empty ring's coordinates, and shapely passes the null
  result on to be cloned.
notes: >-
  The fix raises ValueError, which the script catches.
needs: shapely
expect:
  - {when: "shapely>=1.8.2,<2", outcome: segfault, frame: GEOSCoordSeq_clone}
  - {when: shapely>=2, outcome: pass}
variants:
  empty: {}
  triangle: {role: control, args: --triangle, description: A ring of three points.}
environments:
  shapely-1.8.5.post1: {python: '3.10', date: 2022-10-13, conda-date: latest, pypi: [shapely==1.8.5.post1], imports: [shapely.geometry]}
  shapely-2.0.0: {python: '3.10', date: 2022-12-12, conda-date: latest, pypi: [shapely==2.0.0], imports: [shapely.geometry]}
