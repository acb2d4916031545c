"""Reads the command line, and turns errors into one line and a status."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from ftmv import __version__
from ftmv.base.errors import FtmvError

_SOURCES = "trialinfo:1, a variable, FILE.mat:VARIABLE, or FILE.csv:COLUMN (also .tsv)"
_RANGES = {
    "--latency": "BEGIN END or one time, in seconds; or prestim, poststim or minperiod",
    "--frequency": "LOW HIGH or one frequency, in hertz",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    options = _parser().parse_args(
        _with_joined_ranges(sys.argv[1:] if arguments is None else arguments)
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Labels may hold any letter, whatever the locale can show.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            # Only the command that runs is imported, so none slows another's start.
            import_module(f"ftmv.cli.{options.command}").run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as head, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (FtmvError, OSError, MemoryError) as error:
        _say(" ".join([str(error) or "Out of memory.", *getattr(error, "__notes__", [])]))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _with_joined_ranges(arguments: Sequence[str]) -> list[str]:
    """Attach to each range option its one or two numbers.

    argparse would take -1e-1 for an option, and a FILE after one number for a second.
    """
    joined, rest = [], list(arguments)
    while rest:
        word = rest.pop(0)
        ends: list[str] = []
        while word in _RANGES and rest and len(ends) < 2 and _range(rest[0]) != rest[0]:
            ends.append(rest.pop(0))
        joined.append(f"{word}={' '.join(ends)}" if ends else word)
    return joined


def _range(text: str) -> list[float] | str:
    """Return the numbers in a text, or else the text, which may name a range."""
    try:
        return [float(end) for end in text.split(" ")]
    except ValueError:
        return text


def _say(message: str) -> None:
    print("ftmv:", *message.split(), file=sys.stderr)


def _show_warning(message: Any, *place: Any, **more: Any) -> None:
    _say(f"warning: {message}")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _say(f"{message}. See {self.prog} --help.")
        self.exit(2)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ftmv", description="Decode EEG, MEG and fMRI.")
    parser.add_argument("--version", action="version", version=f"ftmv {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    demo = command("demo", "decode a simulation, or a file's X and Y")
    demo.add_argument("file", nargs="?", help="a MAT file with the variables X and Y")

    info = command("info", "describe the variables of a MAT file")
    info.add_argument("file", metavar="FILE")

    methods = command("methods", "list the methods that an mva can name")
    methods.set_defaults(kind="method")
    instead = methods.add_mutually_exclusive_group()
    for flag, kind in (("--metrics", "metric"), ("--sigtests", "significance test")):
        instead.add_argument(
            flag, action="store_const", const=kind, dest="kind", help=f"list the {kind}s instead"
        )

    crossvalidate = command("crossvalidate", "score a pipeline on held-out trials")
    _add_analysis(crossvalidate)
    add = crossvalidate.add_argument
    add("--nfolds", help="a number (10), inf to leave one out, or a proportion to train on")
    add("--metric", help="such as accuracy, bac, auc or r2")
    add("--sigtest", help="binomial (the default), mcnemar or a plugin's")
    add("--statistic", help="further scores, parted by commas, such as confusion,auc")
    add("--resample", action="store_true", default=None, help="make the classes equally large")
    add("--seed", type=int, dest="randomseed", metavar="N", help="seed of the folds (1)")
    add("--out", metavar="STAT.mat", help="save the stat structure")

    statistics = command("statistics", "run a saved cfg, as ft_timelockstatistics does")
    statistics.add_argument("cfg", metavar="CFG.mat")
    statistics.add_argument("files", nargs="*", metavar="FILE", help="if cfg has no inputfile")
    statistics.add_argument("--out", metavar="STAT.mat", help="save the stat structure")

    train = command("train", "train a pipeline on all trials, and save it")
    _add_analysis(train)
    train.add_argument("--out", metavar="MODEL.mat", required=True, help="where to save it")

    predict = command("predict", "print a saved model's prediction for each trial")
    predict.add_argument("model", metavar="MODEL.mat")
    predict.add_argument("file", metavar="FILE")
    predict.add_argument("--groups", help=f"for a method that needs them: {_SOURCES}")

    for each in (crossvalidate, statistics, train, predict):
        each.add_argument("--variable", help="which variables hold the data, parted by commas")
    for each in (info, statistics, predict):
        each.add_argument("--trust", action="store_true", help="let the file name outside code")
    for each in (info, methods, crossvalidate, statistics, predict):
        each.add_argument("--json", action="store_true", help="print JSON")
    return parser


def _add_analysis(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="without --design, one for each condition")
    add("--mva", help="the pipeline; by default {ft_mv_standardizer ft_mv_svm}")
    add("--design", help=f"the labels: {_SOURCES}")
    add("--groups", help="the run or subject of each trial, named as --design is")
    add("--parameter", help="the field to decode, such as trial or powspctrm")
    add("--channel", help="names, wildcards, groups or indices from 1, as in 'MEG,-MLT*' or 1,2")
    for flag, meaning in _RANGES.items():
        add(flag, type=_range, metavar="RANGE", help=meaning)
    for axis, things in (("chan", "channels"), ("freq", "frequencies"), ("time", "times")):
        add(f"--avgover{axis}", action="store_true", default=None, help=f"average the {things}")
    add("--nanmean", action="store_true", default=None, help="skip NaN in those averages")
