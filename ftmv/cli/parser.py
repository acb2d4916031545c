"""Reads the command line, and turns errors into one line and a status."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from ftmv import __version__
from ftmv.base.errors import FtmvError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    parser = argparse.ArgumentParser(prog="ftmv", description="Decode EEG, MEG and fMRI.")
    parser.add_argument("--version", action="version", version=f"ftmv {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    demo = commands.add_parser("demo", help="decode a simulation, or a file's X and Y")
    demo.add_argument("file", nargs="?", help="a MAT file with the variables X and Y")
    options = parser.parse_args(arguments)
    try:
        import_module(f"ftmv.cli.{options.command}").run(options)
    except (FtmvError, OSError) as error:
        print(f"ftmv: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
