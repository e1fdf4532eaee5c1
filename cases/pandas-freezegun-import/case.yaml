title: Importing pandas under freezegun hangs or crashes
source: https://github.com/pandas-dev/pandas/issues/64023
notes: >-
  The report is closed, but no release up to 3.1.2 was found to be fixed.
packages: pandas
needs: freezegun
timeout: 10
expect:
  - {when: pandas==2.3.2, outcome: pass}
  - {when: pandas==2.3.3, outcome: hang}
  - {when: "pandas>=3.0.0,<=3.1.2", outcome: segfault, frame: nattype}
environments:
  pandas-2.3.2: {python: '3.13', date: 2026-01-21, conda-date: latest, pypi: [pandas==2.3.2, freezegun], imports: [freezegun]}
  pandas-2.3.3: {python: '3.13', date: 2026-01-21, conda-date: latest, pypi: [pandas==2.3.3, freezegun], imports: [freezegun]}
  pandas-3.0.0: {python: '3.13', date: 2026-01-21, conda-date: latest, pypi: [pandas==3.0.0, freezegun], imports: [freezegun]}
