title: The built-in font crashes on a character outside Latin-1
source: https://github.com/python-pillow/Pillow/issues/2826
cause: >-
  Inferred from the stack: encoding the text as Latin-1 fails, and the null result is used unchecked.
notes: >-
  Other releases raise UnicodeEncodeError, which the script catches, or draw the character.
needs: pillow
expect:
  - {when: pillow==4.3.0, outcome: segfault, frame: _font_text_asBytes}
  - pass
environments:
  pillow-4.2.1: {python: '3.6', date: 2017-07-06, conda-date: latest, pypi: [pillow==4.2.1], imports: [PIL]}
  pillow-4.3.0: {python: '3.6', date: 2017-10-02, conda-date: latest, pypi: [pillow==4.3.0], imports: [PIL]}
  pillow-5.0.0: {python: '3.6', date: 2018-01-01, conda-date: latest, pypi: [pillow==5.0.0], imports: [PIL]}
