"""`python -m harness` is the `crashmatrix` command."""

from harness.cli.main import main

main()
