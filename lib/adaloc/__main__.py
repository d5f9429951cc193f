"""`python -m adaloc` is the `adaloc` command."""

from adaloc.cli import main

main()
