"""Run the benchmarks, and write each row into its page as soon as it is measured."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headlines import write_headlines
from page import Line, formatted, put

HERE = Path(__file__).resolve().parent
MANUAL, RESULTS = HERE.parent / "docs" / "speed.md", HERE / "results.md"
MODULES = [
    "models.decoding",
    "models.methods",
    "models.sparse_models",
    "models.blogreg",
    "models.timeseries",
    "analyses.searchlight",
    "analyses.surfaces",
    "analyses.atlas",
    "analyses.over_time",
    "analyses.permutations",
    "analyses.cliffs",
    "analyses.resampling",
    "analyses.group",
    "interfaces.cfgs",
    "interfaces.commands",
    "interfaces.files",
    "interfaces.images",
    "interfaces.plugins",
    "analyses.ranking",
    "models.words",
    "models.convnets",
    "models.regions",
    "sweep",
    "footprint",
    "analyses.cluster",
    "false_positives",
    "designs",
    "accuracy",
]
SCRIPTS = {module.rpartition(".")[2]: module for module in MODULES}


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("scripts", nargs="*", metavar="SCRIPT", help=f"only these of: {', '.join(SCRIPTS)}")
    add("-k", action="append", default=[], metavar="TEXT", help="only rows that hold this text")
    add("--peers", metavar="PYTHON", help="the Python that has adelie and python-glmnet")
    add("--print", action="store_true", help="only print the rows")
    add("--cpu", action="store_true", help="only print CPU time on one thread, on a busy machine")
    add("--profile", action="store_true", help="only print where ftmv's time goes")
    options = parser.parse_args()
    if unknown := set(options.scripts) - set(SCRIPTS):
        parser.error(f"There is no script {unknown.pop()!r}. Choose from {', '.join(SCRIPTS)}.")
    return options


def reports(script: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Yield what a process of its own measures, so that a crash ends only that script."""
    environment = dict(os.environ)
    if options.cpu:
        environment |= {"FTMV_BENCHMARK_CPU": "1", "OMP_NUM_THREADS": "1"}
    if options.peers:
        environment["FTMV_BENCHMARK_PEERS"] = options.peers
    action = "profile" if options.profile else "measure"
    command = [sys.executable, HERE / "measure.py", SCRIPTS[script], action, *options.k]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as child:
        yield from map(json.loads, child.stdout)
    if child.returncode:
        yield {"title": script, "problem": f"ended with status {child.returncode}", "failed": True}


def page_of(table: str) -> Path:
    """The manual has the short tables, and the results the long ones."""
    return MANUAL if f"<!-- {table} -->" in MANUAL.read_text("utf-8") else RESULTS


def main() -> int:
    options, start = read_options(), time.perf_counter()
    writes = not (options.print or options.cpu or options.profile)
    tables: dict[str, list[Line]] = defaultdict(list)
    problems = []
    for script in options.scripts or SCRIPTS:
        for report in reports(script, options):
            if "problem" in report:
                problems.append(report)
                print(f"{report['title']}: {report['problem']}", flush=True)
                continue
            for line in report["lines"]:
                print(formatted(list(line.values())), f"({report['seconds']:.0f} s)", flush=True)
            tables[report["table"]] += report["lines"]
            if writes:
                put(page_of(report["table"]), report["table"], report["lines"])
    # Only a whole run knows the rows' order, and which of them no longer exist.
    if writes and not (options.k or options.scripts or problems):
        for table, lines in tables.items():
            put(page_of(table), table, lines, keep_others=False)
    if writes:
        write_headlines(RESULTS, MANUAL)
    minutes = (time.perf_counter() - start) / 60
    print(f"\n{sum(map(len, tables.values()))} rows in {minutes:.1f} minutes.")
    for report in problems:
        print(f"{report['title']}: {report['problem']}")
    return int(any("failed" in report for report in problems))


if __name__ == "__main__":
    sys.exit(main())
