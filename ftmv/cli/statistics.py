"""`ftmv statistics`: a cfg from a file."""

import sys
from argparse import Namespace
from collections.abc import Mapping
from contextlib import redirect_stdout
from typing import Any

from ftmv.cli.inputs import DataFiles, check_output, only_variable, tell
from ftmv.cli.output import print_json, print_pairs
from ftmv.fieldtrip.options import file_names
from ftmv.fieldtrip.statistics import statistics
from ftmv.io.files import load, save
from ftmv.registry.trust import reading_from


def run(options: Namespace) -> None:
    """Run the cfg in a MAT file on the data files, and print its scores."""
    variables = load(options.cfg, trust=options.trust)
    structs = [name for name, value in variables.items() if isinstance(value, Mapping)]
    name = "cfg" if "cfg" in structs else only_variable(options.cfg, structs, "cfg")
    cfg = variables[name]
    for path in (options.out, *file_names(cfg, "outputfile")):
        check_output(path, options, file_names(cfg, "inputfile"))
    data = DataFiles(options.files, options.variable)
    # An mva that is text is parsed only as the cfg runs.
    with reading_from(f"The {name} in {options.cfg}", options.trust):
        report(cfg, data, options)


def report(cfg: Mapping[str, Any], data: DataFiles, options: Namespace) -> None:
    """Run a cfg, print the scores, and save the `stat` if that was asked for."""
    # What a verbose method prints is progress.
    with redirect_stdout(sys.stderr):
        stat = statistics(cfg, *data.conditions)
    cv = stat.cv
    summary = {"analysis": cv.mva[0].name(), "folds": len(cv.mva)}
    if cv.classes is not None:
        summary["classes"] = cv.classes
    if options.json:
        scores = ("metric", "performance", "pvalue", "statistic")
        print_json(summary | {name: stat[name] for name in scores})
    else:
        further = stat.statistic if "statistic" in cfg else {}
        print_pairs({**summary, stat.metric: stat.performance, "p-value": stat.pvalue, **further})
    if options.out:
        save(options.out, stat=stat)
        tell(f"saved stat in {options.out}")
