"""The files that a run publishes, one module each. `reports.publish` lists and writes them."""

MADE_BY = "Made by crashmatrix"  # near the start of each file, to tell it from one of the user's
