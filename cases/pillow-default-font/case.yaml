title: The built-in font crashes on a character outside Latin-1
source: https://github.com/python-pillow/Pillow/issues/2826
notes: 'pillow 4.3.0: segfault. Last good: 4.2.1. First fixed: 5.0.0 (also changed: olefile 0.44 removed).'
packages: [pillow]
run: pillow_default_font.py
expect:
  - {when: [pillow==4.2.1, python==3.6.*], outcome: pass}
  - {when: [pillow==4.3.0, python==3.6.*], outcome: segfault}
  - {when: [pillow==5.0.0, python==3.6.*], outcome: pass}
