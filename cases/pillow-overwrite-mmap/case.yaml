title: Saving an image over its own mapped file raises SIGBUS
source: https://github.com/python-pillow/Pillow/issues/3496
cause: >-
  The image is mapped from its file, which saving truncates before it reads the pixels.
needs: pillow
expect:
  - {when: "pillow>=4.2.1,<6", outcome: bus, frame: ImagingRawEncode}
  - {when: pillow>=6, outcome: pass}
