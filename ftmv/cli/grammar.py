"""The commands and their options."""

import argparse
from collections.abc import Callable

from ftmv import __version__

_SOURCES = "trialinfo:1, a variable, FILE.mat:VARIABLE, or a table's FILE:COLUMN"
_TWICE = "give it twice for two hemispheres"
RANGES = {
    "--latency": "BEGIN END or one time, in seconds; or prestim, poststim or minperiod",
    "--frequency": "LOW HIGH or one frequency, in hertz",
}
# Options whose value may start with a minus sign.
SIGNED = ("--statistic", "--channel")

_Parser = argparse.ArgumentParser
_Command = Callable[[str, str], _Parser]


def add_commands(parser: _Parser) -> None:
    """Give the parser of `ftmv` its commands."""
    parser.add_argument("--version", action="version", version=f"ftmv {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> _Parser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    demo = command("demo", "decode a simulation, or a file's X and Y")
    demo.add_argument("file", nargs="?", help="a MAT file with the variables X and Y")

    info = command("info", "describe a MAT file, an image, a surface or epochs")
    info.add_argument("file", metavar="FILE")

    methods = command("methods", "list the methods that an mva can name")
    methods.set_defaults(kind="method")
    instead = methods.add_mutually_exclusive_group()
    for flag, kind in (("--metrics", "metric"), ("--sigtests", "significance test")):
        instead.add_argument(
            flag, action="store_const", const=kind, dest="kind", help=f"list the {kind}s instead"
        )

    analyses = _add_analyses(command)

    report = command("report", "write a result's figures and methods as one HTML page")
    report.add_argument("file", metavar="RESULT.mat")
    report.add_argument("-o", "--out", metavar="PAGE.html", help="by default, RESULT.html")

    train = command("train", "train a pipeline on all trials, and save it")
    _add_data(train)
    train.add_argument("--out", metavar="MODEL.mat", required=True, help="where to save it")

    predict = command("predict", "print a saved model's prediction for each trial")
    predict.add_argument("model", metavar="MODEL.mat")
    predict.add_argument("files", nargs="+", metavar="FILE")
    predict.add_argument("--groups", help=f"for a method that needs them: {_SOURCES}")

    command("compile", "fill the cache of compiled code, as for a container or a cluster")
    command("matlab-path", "print the folder of the functions that call ftmv from MATLAB")
    call = command("matlab-call", "answer a request of those functions")
    call.add_argument("folder", metavar="FOLDER")

    for each in (*analyses, train, predict):
        add = each.add_argument
        add("--variable", help="which variables hold the data, parted by commas")
        add("--mask", action="append", metavar="FILE", help=f"the voxels or vertices; {_TWICE}")
        add("--order", choices=["C", "F"], help="of a flat array's voxels: NumPy's or MATLAB's")
    for each in (info, analyses[-1], report, predict, call):
        each.add_argument("--trust", action="store_true", help="let the file name outside code")
    for each in (info, methods, *analyses, predict):
        each.add_argument("--json", action="store_true", help="print JSON")


def as_range(text: str) -> list[float] | str:
    """Return the numbers in a text, or else the text, which may name a range."""
    try:
        return [float(end) for end in text.split(" ")]
    except ValueError:
        return text


def _add_analyses(command: _Command) -> list[_Parser]:
    """Add the commands that make a `stat`. The one that runs a saved cfg comes last."""
    crossvalidate = command("crossvalidate", "score a pipeline on held-out trials")
    timeresolved = command("timeresolved", "score a pipeline at each time")
    searchlight = command("searchlight", "score a pipeline around each voxel, vertex or channel")
    regions = command("regions", "score a pipeline in each region of an atlas")
    for each in (crossvalidate, timeresolved, searchlight, regions):
        _add_data(each)
        _add_validation(each)
    add = crossvalidate.add_argument
    add("--sigtest", help="binomial (the default), mcnemar or a plugin's")
    add("--statistic", help="further scores, parted by commas, such as confusion,auc")
    add = timeresolved.add_argument
    add("--generalize", action="store_const", const="time", help="also test at every other time")
    add("--oneway", action="store_true", default=None, help="test that without its reverse")
    add = regions.add_argument
    add(
        "--atlas",
        action="append",
        required=True,
        metavar="FILE",
        help=f"an image or annotation of labels; {_TWICE}. Or, for each region, NAME=MASK or "
        "NAME=CHANNELS",
    )
    add("--names", help="a table of each label's index and name, or names parted by commas")
    add = searchlight.add_mutually_exclusive_group().add_argument
    add("--radius-mm", type=float, metavar="MM", help="the radius of a sphere or a disc")
    add("--radius", type=float, metavar="N", help="in an image, the radius in voxels or edges")
    add = searchlight.add_argument
    add("--mesh", action="append", metavar="FILE", help=f"the surface's geometry; {_TWICE}")
    add("--neighbours", metavar="FILE.mat", help="FieldTrip's neighbours, or a matrix")
    add("--freqwin", type=int, metavar="N", help="the frequencies in a window")
    add("--features", metavar="AXES", help="the axes not to search, such as freq,time; or none")
    for each in (timeresolved, searchlight):
        add = each.add_argument
        add("--timwin", "--window", type=int, metavar="N", help="the samples in a window")
        add("--tstep", type=int, metavar="N", help="the samples from one window to the next")
        add("--clusteralpha", type=float, help="the uncorrected p that forms clusters (0.05)")

    statistics = command("statistics", "run a saved cfg, as ft_timelockstatistics does")
    statistics.add_argument("cfg", metavar="CFG.mat")
    statistics.add_argument("files", nargs="*", metavar="FILE", help="if cfg has no inputfile")

    analyses = [crossvalidate, timeresolved, searchlight, regions, statistics]
    for each in analyses:
        each.add_argument(
            "--out",
            action="append",
            default=[],
            metavar="FILE",
            help="save the result as .mat, .csv, .tsv, .nii, .nii.gz, .gii or .dscalar.nii; "
            "may be repeated",
        )
        add = each.add_mutually_exclusive_group().add_argument
        add("--parallel", type=int, metavar="N", help="run in N local processes")
        add("--scheduler", metavar="ADDRESS", help="run on a Dask cluster: tcp://HOST:PORT")
        each.add_argument("--checkpoint", metavar="FOLDER", help="keep finished parts, to resume")
    return analyses


def _add_data(parser: _Parser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        metavar="FILE",
        help=".mat, NIfTI, GIFTI, CIFTI, -epo.fif or .set; without --design, one per condition",
    )
    add("--mva", help="the pipeline; by default {ft_mv_standardizer ft_mv_svm}")
    add("--design", help=f"the labels: {_SOURCES}")
    add("--classes", help="decode only these labels, parted by commas")
    add("--groups", help="the run or subject of each trial, named as --design is; or independent")
    add("--blocks", help="the trials that were labelled together, named likewise; or independent")
    add("--parameter", help="the field to decode, such as trial or powspctrm")
    add("--channel", help="names, wildcards, groups or indices from 1, as in 'MEG,-MLT*' or 1,2")
    for flag, meaning in RANGES.items():
        add(flag, type=as_range, metavar="RANGE", help=meaning)
    for axis, things in (("chan", "channels"), ("freq", "frequencies"), ("time", "times")):
        add(f"--avgover{axis}", action="store_true", default=None, help=f"average the {things}")
    add("--nanmean", action="store_true", default=None, help="skip NaN in those averages")


def _add_validation(parser: _Parser) -> None:
    add = parser.add_argument
    add(
        "--nfolds",
        type=_number_or_name,
        # Always given, since --statistic would otherwise halve a cfg's default.
        default=10,
        help="a number (10), inf to leave one out, a proportion to train on, or bootstrap",
    )
    add(
        "--repeats",
        type=int,
        metavar="N",
        help="how often to draw the folds (1), or resample (200)",
    )
    add("--average", type=int, metavar="K", help="decode means of K trials, made within each fold")
    add("--metric", help="such as accuracy, bac, auc or r2")
    add("--resample", action="store_true", default=None, help="make the classes equally large")
    add("--seed", type=int, dest="randomseed", metavar="N", help="seed of the folds (1)")
    add(
        *("--nperm", "--numrandomization"),
        type=int,
        dest="numrandomization",
        metavar="N",
        help="test against N permutations of the labels",
    )
    add("--correctm", help="for a map: max (the default), cluster, tfce, fdr or no")
    add("--alpha", type=float, help="the level of that test (0.05)")


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
