"""The evaluate stage alone, for spark-submit. Takes the options of `lakesynth run`."""

import sys

from lakesynth.cli import main

if __name__ == "__main__":
    main(["run", "--stage", "evaluate", *sys.argv[1:]])
