environments:
  old: {python: 3.11, pypi: [six==1.16.0], date: 2024-01-01, variables: {PLACE: old}}
  new: {python: 3.12}
