"""The whole job, for spark-submit. Takes the options of `lakesynth run`."""

import sys

from lakesynth.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
