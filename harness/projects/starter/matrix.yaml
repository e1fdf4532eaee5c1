# Every case in cases/ runs in every environment that has what it needs.
# After a change here, run `crashmatrix lock --all`, and commit docker/locks/.
environments:
  numpy-{numpy}:
    axes:
      numpy: [1.23.2, 1.23.3]
    python: "3.10"
    date: 2022-09-10 # whatever is not pinned gets the version of this day
    pypi: "numpy=={numpy}"
