"""The command-line arguments that the benchmarks share."""

import argparse
from collections.abc import Iterable
from pathlib import Path

_SHARED = {
    "data": {"type": Path, "help": "the folder of the labelled sets"},
    "--split": {"default": "val"},
    "--every": {"type": int, "default": 1, "help": "use every n-th case"},
    "--prior": {"type": Path, "help": "a .usprior file to use in place of the default"},
}


def parser_for(description: str, *shared: str, sections: Iterable[str] = ()):
    """A parser with the `shared` arguments that are named, and `--only` to choose `sections`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in shared:
        parser.add_argument(name, **_SHARED[name])
    if sections := list(sections):
        parser.add_argument("--only", nargs="+", choices=sections, help="run just these sections")
    return parser
