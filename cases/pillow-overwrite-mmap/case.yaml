title: Saving an image over its own mapped file raises SIGBUS
source: https://github.com/python-pillow/Pillow/issues/3496
cause: >-
  The image is mapped from its file, which saving truncates before it reads the pixels.
needs: pillow
expect:
  - {when: "pillow>=4.2.1,<6", outcome: bus, frame: ImagingRawEncode}
  - {when: pillow>=6, outcome: pass}
environments:
  pillow-5.4.1: {python: '3.6', date: 2019-01-06, conda-date: latest, pypi: [pillow==5.4.1], imports: [PIL]}
  pillow-6.0.0: {python: '3.6', date: 2019-04-02, conda-date: latest, pypi: [pillow==6.0.0], imports: [PIL]}
