"""Results as people read them.

Shared by all reports:
    layout      arranges the cells into tables, one for each package
    slots       one release in one row: its environments folded, and split where they disagree
    marks       what one cell shows: its word, its tone, and the signs of the remarks on it
    notices     those remarks in full, with the cells that share one named together
    phrases     sentences about a case or a whole table
    evidence    what one failed cell shows of its failure: line, stacks, last output
    text_bars   rows against releases in plain characters
    markdown    escaping, code and tables for GitHub

The reports: `terminal` and `github` print, and `published/` has one module for each file that is written.
A new file is a function from a `layout.Table` to bytes, put in `published/` and named in `publish`.
"""
