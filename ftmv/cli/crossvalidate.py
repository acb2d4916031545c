"""`ftmv crossvalidate`: a cfg made from options."""

from argparse import Namespace

from ftmv.cli.inputs import DataFiles, analysis_cfg, check_output
from ftmv.cli.statistics import report


def run(options: Namespace) -> None:
    """Cross-validate a pipeline on the files, and print its scores."""
    check_output(options.out, options)
    data = DataFiles(options.files, options.variable)
    cfg = analysis_cfg(options, data)
    # Always given, since --statistic would otherwise halve the default.
    cfg["nfolds"] = _number_or_name(options.nfolds or "10")
    report(cfg, data, options)


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
