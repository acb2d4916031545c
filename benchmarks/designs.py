"""Level and power of the default tests, on designs that labs run: python benchmarks/designs.py

Each design is simulated without and with an effect, and analysed with no option but those that a
user must give. A refusal counts as no finding.
"""

import argparse
import contextlib
import io
import itertools
import json
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import mne
import numpy as np
import scipy.signal
import scipy.stats
from joblib import Parallel, delayed

import ftmv
import ftmv.fieldtrip
from ftmv.cli import main as command_line

NPERM, ALPHA = 39, 0.05
CSP = "{ft_mv_csp('numpatterns', 2, 'outputdatatype', 'logpowcsp') ft_mv_lda}"
Rng = np.random.Generator


class Study(NamedTuple):
    """Structures, and the fields of a cfg. `cells` are the map's cells that count as a finding.

    With `is_group`, each structure is a subject whose time course goes into a group test.
    """

    structures: list[dict[str, Any]]
    cfg: dict[str, Any]
    cells: Any = ...
    is_group: bool = False


def structure(X: Any, onsets: Any = None, length: int = 1, file: str = "") -> dict[str, Any]:
    X = X if X.ndim == 3 else X[..., None]
    data = {"label": [f"c{c}" for c in range(X.shape[1])], "time": np.arange(X.shape[2]) / 100}
    data |= {"trial": X, "dimord": "rpt_chan_time"}
    if onsets is not None:
        data["sampleinfo"] = np.c_[onsets + 1.0, onsets + length]
    return data | ({"cfg": {"dataset": file}} if file else {})


def drift(rng: Rng, n: int, p: int = 10, memory: float = 0.9) -> Any:
    """Return noise of variance 1 in which each trial resembles the last."""
    noise = scipy.signal.lfilter([1], [1, -memory], rng.normal(size=(50 + n, p)), axis=0)
    return noise[50:] * np.sqrt(1 - memory**2)


def independent_trials(rng: Rng, effect: float) -> Study:
    Y = rng.permutation(60) % 2 + 1
    return Study([structure(rng.normal(size=(60, 10)) + 0.4 * effect * Y[:, None])], {"design": Y})


def subjects_as_structures(rng: Rng, effect: float) -> Study:
    Y = np.repeat([1, 2], 8)
    X = rng.normal(size=(16, 1, 10)) + rng.normal(size=(16, 6, 10)) + effect * Y[:, None, None]
    return Study(list(map(structure, X)), {"design": np.repeat(Y, 6)})


def two_structures_a_recording(rng: Rng, effect: float) -> Study:
    """Four subjects, each with a structure for each condition."""
    structures, onsets = [], 100 * np.arange(20)
    for s in range(4):
        Y = rng.permutation(20) % 2 + 1
        X = rng.normal(size=10) + drift(rng, 20) + 0.8 * effect * Y[:, None]
        structures += [structure(X[k == Y], onsets[k == Y], 50, f"s{s}.ds") for k in (1, 2)]
    return Study(structures, {"design": np.tile(np.repeat([1, 2], 10), 4)})


def long_stretches(rng: Rng, effect: float) -> Study:
    Y = np.repeat(rng.permuted(np.tile([1, 2], (8, 1)), axis=1), 8)
    return Study([structure(drift(rng, 128) + 0.6 * effect * Y[:, None])], {"design": Y})


def pairs_aabb(rng: Rng, effect: float) -> Study:
    pair = np.arange(64) // 2
    X = rng.normal(size=(32, 20))[pair] + 0.4 * rng.normal(size=(64, 20))
    return Study([structure(X + 0.5 * effect * (pair % 2)[:, None])], {"design": pair % 2 + 1})


def stretches_of_drifting_power(rng: Rng, effect: float) -> Study:
    Y = np.repeat(rng.permuted(np.tile([1, 2], (8, 1)), axis=1), 5)
    gain = np.exp(0.3 * drift(rng, 80, 4) + 0.6 * effect * np.outer(Y, [1, 0, 0, 0]))
    X = gain[..., None] * rng.normal(size=(80, 4, 30))
    return Study([structure(X)], {"design": Y, "mva": CSP})


def overlapping_windows(rng: Rng, effect: float) -> Study:
    """Twenty tasks, sorted by class, and each cut into five windows."""
    onsets = (100 * np.arange(20)[:, None] + 2 * np.arange(5)).ravel()
    recording = rng.normal(size=(2000, 6)) + drift(rng, 2000, 6, 0.8)
    Y = np.repeat([1, 2], 50)
    X = np.array([recording[first : first + 10].T for first in onsets])
    return Study([structure(X + 0.8 * effect * Y[:, None, None], onsets, 10)], {"design": Y})


def named_blocks(rng: Rng, effect: float) -> Study:
    block = rng.permutation(100) // 5
    X = rng.normal(size=(20, 10))[block] + rng.normal(size=(100, 10))
    X += effect * (block % 2)[:, None]
    return Study([structure(X)], {"design": block % 2 + 1, "blocks": block + 1})


def interleaved_conditions(rng: Rng, effect: float) -> Study:
    """One structure a condition, from one recording."""
    Y, onsets = rng.permutation(60) % 2 + 1, 100 * np.arange(60)
    X = drift(rng, 60) + 0.3 * effect * Y[:, None]
    structures = [structure(X[k == Y], onsets[k == Y], 50) for k in (1, 2)]
    return Study(structures, {"design": np.sort(Y)})


def conditions_in_separate_files(rng: Rng, effect: float) -> Study:
    """Their samples would interleave. No test can tell an effect from the drift."""
    X = [drift(rng, 40) + effect * k for k in (0, 1)]
    structures = [structure(X[k], 100 * np.arange(40) + 50 * k, 20, f"day{k}.ds") for k in (0, 1)]
    return Study(structures, {"design": np.repeat([1, 2], 40)})


def sorted_within_four_runs(rng: Rng, effect: float) -> Study:
    Y, run = np.tile(np.repeat([1, 2], 8), 4), np.arange(64) // 16
    X = rng.normal(size=(4, 10))[run] + rng.normal(size=(64, 10)) + 0.5 * effect * Y[:, None]
    return Study([structure(X)], {"design": Y, "groups": run + 1})


def most_groups_of_one_label(rng: Rng, effect: float) -> Study:
    subject = np.arange(96) // 6
    Y = np.where(subject < 2, np.arange(96), subject) % 2 + 1
    X = rng.normal(size=(16, 10))[subject] + rng.normal(size=(96, 10)) + effect * Y[:, None]
    return Study([structure(X)], {"design": Y, "groups": subject + 1})


def private_patterns(rng: Rng, effect: float, sessions: int = 1, nclass: int = 10) -> Study:
    """Eight subjects, each with a pattern of their own. Only a shared one is an effect."""
    Y = np.tile(np.arange(20) < nclass, 8 * sessions) + 1
    dataset = np.arange(len(Y)) // 20
    patterns = rng.normal(size=(8, 10))[dataset // sessions] + effect
    X = rng.normal(size=(len(Y), 10)) + (Y[:, None] - 1.5) * patterns
    cfg = {"design": Y, "dataset": dataset + 1, "nfolds": "datasets"}
    return Study(
        [structure(X)], cfg | ({"groups": dataset // sessions + 1} if sessions > 1 else {})
    )


def private_patterns_in_two_sessions(rng: Rng, effect: float) -> Study:
    return private_patterns(rng, effect, sessions=2)


def private_patterns_of_unequal_classes(rng: Rng, effect: float) -> Study:
    return private_patterns(rng, effect, nclass=5)


def transfer_from_noise(rng: Rng, effect: float) -> Study:
    """The tested task always has an effect. The one that is trained on may have none."""
    Y, is_tested = np.arange(120) % 2 + 1, np.arange(120) >= 60
    X = (
        rng.normal(size=(120, 10))
        + (Y[:, None] - 1.5) * np.where(is_tested, 1, effect / 2)[:, None]
    )
    return Study([structure(X)], {"design": Y, "testfolds": [np.arange(61.0, 121)]})


def unequal_codes_over_time(rng: Rng, effect: float) -> Study:
    """A weak code, and then a strong one that is independent of it unless there is an effect."""
    Y, X = np.arange(80) % 2 + 1, rng.normal(size=(80, 6, 2))
    X[:, 0, 0] += 1.5 * Y
    X[:, 0 if effect else 1, 1] += 6 * Y
    cfg = {"design": Y, "generalize": "time", "metric": "auc"}
    return Study([structure(X)], cfg, ([0, 1], [1, 0]))


def group_of_skewed_scores(rng: Rng, effect: float) -> Study:
    Y, X = np.arange(20) % 2 + 1, rng.normal(size=(12, 20, 3, 30))
    X[..., :10] += 0.5 * effect * Y[:, None, None]
    return Study(list(map(structure, X)), {"design": Y, "nfolds": 5}, is_group=True)


def group_with_unequal_classes(rng: Rng, effect: float) -> Study:
    Y, X = (np.arange(60) % 5 == 0) + 1, rng.normal(size=(10, 60, 10, 4))
    X += 0.3 * effect * Y[:, None, None]
    return Study(list(map(structure, X)), {"design": Y}, is_group=True)


def group_of_regressions(rng: Rng, effect: float) -> Study:
    Y, X = rng.normal(size=50), rng.normal(size=(10, 50, 10, 4))
    X += 0.12 * effect * Y[:, None, None]
    return Study(list(map(structure, X)), {"design": Y, "mva": "ft_mv_ridge"}, is_group=True)


DESIGNS: list[Callable[[Rng, float], Study]] = [
    independent_trials,
    subjects_as_structures,
    two_structures_a_recording,
    long_stretches,
    pairs_aabb,
    stretches_of_drifting_power,
    overlapping_windows,
    named_blocks,
    interleaved_conditions,
    conditions_in_separate_files,
    sorted_within_four_runs,
    most_groups_of_one_label,
    private_patterns,
    private_patterns_in_two_sessions,
    private_patterns_of_unequal_classes,
    transfer_from_noise,
    unequal_codes_over_time,
    group_of_skewed_scores,
    group_with_unequal_classes,
    group_of_regressions,
]


class Answer(NamedTuple):
    """A score or map, its chance level, and the p-values of the permutation and binomial tests."""

    value: Any
    chance: Any
    prob: Any = np.nan
    pvalue: Any = np.nan


def as_objects(study: Study, cfg: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """Return X, Y and the keywords of `train`, as a user of arrays and Epochs has them."""
    parts, Y = study.structures, cfg["design"]
    X = np.concatenate([each["trial"] for each in parts])
    more = {name: cfg[name] for name in ("groups", "blocks") if name in cfg}
    files = [each.get("cfg", {}).get("dataset") for each in parts]
    if len(parts) > 2:  # Objects have no structures, so their user names the subjects.
        names = files if all(files) else range(len(parts))
        more["groups"] = np.repeat(names, [len(each["trial"]) for each in parts])
    if "sampleinfo" in parts[0] and len(set(files)) != 2:
        onsets = np.concatenate([each["sampleinfo"][:, 0] for each in parts]).astype(int)
        if "groups" in more:
            onsets += 10_000 * np.unique(more["groups"], return_inverse=True)[1]
        info = mne.create_info(X.shape[1], 100, "eeg")
        X = mne.EpochsArray(X, info, np.c_[onsets, 0 * Y, Y], verbose="error")
    if "dataset" not in cfg:
        return X, Y, more
    rows = [cfg["dataset"] == d for d in np.unique(cfg["dataset"])]
    by_dataset = {name: [each[own] for own in rows] for name, each in more.items()}
    return [X[own] for own in rows], [Y[own] for own in rows], by_dataset


def by_objects(study: Study, cfg: dict[str, Any]) -> Answer:
    options = {name: cfg[name] for name in ("nfolds", "testfolds", "metric") if name in cfg}
    cv = ftmv.ft_mv_crossvalidator(mva=ftmv.fieldtrip.parse_mva(cfg["mva"]), **options)
    X, Y, more = as_objects(study, cfg)
    if study.is_group:
        course = ftmv.ft_mv_timeresolved(cv).train(X, Y)
        return Answer(course.value, course.chance)
    analysis = ftmv.ft_mv_timeresolved(cv, generalize=True) if "generalize" in cfg else cv
    test = ftmv.ft_mv_permutation(analysis, nperm=NPERM, init=cfg["randomseed"]).train(X, Y, **more)
    pvalue = np.nan
    with contextlib.suppress(ftmv.InputError):
        pvalue = np.nan if "generalize" in cfg else test.validator.significance("binomial")
    return Answer(test.value, test.chance, test.pvalue, pvalue)


def completed(study: Study, cfg: dict[str, Any]) -> dict[str, Any]:
    cfg = cfg | ({} if study.is_group else {"numrandomization": NPERM})
    if not (study.is_group or "generalize" in cfg):
        return cfg | {"method": "crossvalidate"}
    mvpa = {"metric": cfg.pop("metric", "auto"), "k": cfg.pop("nfolds"), "repeat": 1}
    return cfg | {"method": "mvpa", "mvpa": mvpa}


def from_stat(stat: Any) -> Answer:
    value = stat["performance"] if "performance" in stat else stat[stat["metric"]]
    fields = value, stat["chance"], stat.get("prob"), stat.get("pvalue")
    return Answer(*(np.squeeze(np.array(each, float)) for each in fields))


def by_cfg(study: Study, cfg: dict[str, Any]) -> Answer:
    return from_stat(ftmv.ft_timelockstatistics(completed(study, cfg), *study.structures))


def by_command_line(study: Study, cfg: dict[str, Any]) -> Answer:
    with tempfile.TemporaryDirectory() as folder:
        data, other = (str(Path(folder, name)) for name in ("data.mat", "other.mat"))
        ftmv.save(data, data=study.structures)
        if {"dataset", "testfolds"} & cfg.keys():  # These have no option, but a cfg can be run.
            ftmv.save(other, cfg=completed(study, cfg))
            words = ["statistics", other, data]
        else:
            columns = {name: cfg[name] for name in ("design", "groups", "blocks") if name in cfg}
            ftmv.save(other, **columns)
            options = {name: f"{other}:{name}" for name in columns} | {"seed": cfg["randomseed"]}
            options |= {name: cfg[name] for name in ("mva", "nfolds", "metric") if name in cfg}
            options |= {} if study.is_group else {"nperm": NPERM}
            is_map = study.is_group or "generalize" in cfg
            words = ["timeresolved" if is_map else "crossvalidate", data]
            words += [f"--{name}={value}" for name, value in options.items()]
            words += ["--generalize"] * ("generalize" in cfg)
        printed, told = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(told):
            status = command_line([*words, "--json"])
    if status:
        raise ftmv.InputError(told.getvalue())
    return from_stat(json.loads(printed.getvalue()))


INTERFACES = {"objects": by_objects, "cfg": by_cfg, "command line": by_command_line}


def outcome(design: Any, interface: str, effect: float, number: int) -> Any:
    """Return for one experiment: whether it is found, by each test; refused; score less chance."""
    rng = np.random.default_rng([DESIGNS.index(design), list(INTERFACES).index(interface), number])
    study, analyse = design(rng, effect), INTERFACES[interface]
    folds = {} if "testfolds" in study.cfg else {"nfolds": 4}
    cfg = {"mva": "ft_mv_lda", "randomseed": number, **folds} | study.cfg
    if study.is_group:
        subjects = [analyse(study._replace(structures=[one]), cfg) for one in study.structures]
        chance = subjects[0].chance
        group = ftmv.ft_mv_group([each.value for each in subjects], chance, nperm=199, init=number)
        return [group.mask.any(), False, False, group.value.mean() - chance]
    try:
        answer = analyse(study, cfg)
    except ftmv.InputError as error:
        if "p-values that are too small" not in " ".join(str(error).split()):
            raise
        return [False, False, True, np.nan]
    found = (np.asarray(answer.prob)[study.cells] <= ALPHA).any()
    excess = np.mean(np.asarray(answer.value)[study.cells]) - np.mean(answer.chance)
    return [found, (np.asarray(answer.pvalue) <= ALPHA).all(), False, excess]


def outcomes(design: Any, interface: str, effect: float, numbers: range) -> Any:
    with ftmv.threads(1), warnings.catch_warnings(action="ignore"):
        return np.array([outcome(design, interface, effect, n) for n in numbers], float)


def table(experiments: int = 400, chosen: Any = DESIGNS, ways: Any = INTERFACES) -> list[Any]:
    """Return a line for each design and interface. A level beyond sampling error is an error."""
    rows = list(itertools.product(chosen, ways))
    sizes = {0: experiments, 1: experiments // 4}
    jobs = (
        delayed(outcomes)(*row, effect, range(sizes[effect])) for row in rows for effect in sizes
    )
    found, lines, levels = Parallel(-1)(jobs), [], []
    for (design, interface), null, real in zip(rows, found[::2], found[1::2], strict=True):
        rates = 100 * np.array([*null[:, :3].mean(axis=0), *real[:, :2].mean(axis=0)])
        excess = null[~np.isnan(null[:, 3]), 3]
        levels += [*null[:, :2].sum(axis=0)]
        lines.append(
            {
                "Design": f"{design.__name__.replace('_', ' ')}: {interface}",
                "Level": f"{rates[0]:.1f}",
                "Power": f"{rates[3]:.0f}",
                "Binomial: level": f"{rates[1]:.1f}",
                "Binomial: power": f"{rates[4]:.0f}",
                "Refused": f"{rates[2]:.0f}",
                "Noise over chance": f"{excess.mean():+.3f}" if excess.size else "",
            }
        )
    limit = scipy.stats.binom.isf(0.05 / len(rows), experiments, ALPHA)
    assert max(levels) <= limit, f"A level exceeds {limit / experiments:.1%}: {lines}"
    allowed = f"{100 * limit / experiments:.1f}"
    last = {"Design": "Sampling error allows", "Level": allowed, "Binomial: level": allowed}
    return [*lines, dict.fromkeys(lines[0], "") | last]


def rows() -> Iterator[Any]:
    from harness import Figure  # The tests import this module without the harness.

    yield Figure("designs", "Level and power", table)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--experiments", type=int, default=400)
    parser.add_argument("--interface", choices=INTERFACES)
    parser.add_argument("-k", default="", help="only the designs whose name holds this text")
    options = parser.parse_args()
    chosen = [each for each in DESIGNS if options.k in each.__name__]
    lines = table(
        options.experiments, chosen, [options.interface] if options.interface else INTERFACES
    )
    for cells in [lines[0].keys(), ["---"] * len(lines[0]), *(each.values() for each in lines)]:
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
