title: Importing pandas under freezegun hangs or crashes
source: https://github.com/pandas-dev/pandas/issues/64023
notes: 'pandas 2.3.3: hang. Last good: 2.3.2. A different crash follows. pandas 3.0.0: segfault (a different crash
  from the one before). No fix found (still bad at the newest release in range).'
packages: [pandas]
needs: [freezegun]
run: pandas_freezegun_import.py
timeout: 10
expect:
  - {when: [pandas==2.3.2, python==3.13.*], outcome: pass}
  - {when: [pandas==2.3.3, python==3.13.*], outcome: hang}
  - {when: [pandas==3.0.0, python==3.13.*], outcome: segfault}
