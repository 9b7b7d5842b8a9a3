"""`python -m midtone`."""

from midtone.cli.main import main

main()
