title: Saving an image over its own mapped file raises SIGBUS
source: https://github.com/python-pillow/Pillow/issues/3496
notes: 'pillow 5.4.1: bus (already bad at the oldest release in range). First fixed: 6.0.0.'
packages: [pillow]
run: pillow_overwrite_mmap.py
expect:
  - {when: [pillow==5.4.1, python==3.6.*], outcome: bus}
  - {when: [pillow==6.0.0, python==3.6.*], outcome: pass}
