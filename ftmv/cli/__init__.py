"""The `ftmv` command."""

from ftmv.cli.parser import main

__all__ = ["main"]
