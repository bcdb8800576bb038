"""Run one trial or a sweep from a clone, as `ted-bench run` does."""

import sys

from ted_bench.cli.main import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
