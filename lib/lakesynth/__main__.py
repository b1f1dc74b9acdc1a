"""`python -m lakesynth`."""

from lakesynth.cli import main

main()
