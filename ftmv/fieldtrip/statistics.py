"""ft_timelockstatistics and its siblings."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ftmv.base.errors import InputError, unknown_name
from ftmv.fieldtrip.design import read_partition
from ftmv.fieldtrip.features import Features, prepare
from ftmv.fieldtrip.maps import model_fields
from ftmv.fieldtrip.options import (
    DATA_FIELDS,
    HOUSEKEEPING_FIELDS,
    file_names,
    is_yes,
    listing,
    option,
    require_cfg,
    texts,
)
from ftmv.fieldtrip.scores import asked_statistics, scores
from ftmv.fieldtrip.validator import DEFAULT_MVA, VALIDATOR_FIELDS, make_validator
from ftmv.io.files import load, save, writable_target
from ftmv.io.values import Cell, Struct
from ftmv.validation.crossvalidator import ft_mv_crossvalidator

_ANALYSIS_FIELDS = ("method", *DATA_FIELDS, *VALIDATOR_FIELDS, "statistic", "dataset")
_KNOWN_FIELDS = (*_ANALYSIS_FIELDS, "inputfile", "outputfile")


def ft_timelockstatistics(cfg: Mapping[str, Any], *data: Any) -> Struct:
    """Decode raw, timelock or component structures, and return a FieldTrip `stat`.

    cfg is a dict or a loaded struct, with method='crossvalidate'. Its main fields:

    design : a label a trial, or a column as in 'trialinfo:1'. Without it, each input is a class.
    groups : the run or subject of each trial, which no fold splits.
    mva : methods, or text such as "{ft_mv_standardizer ft_mv_svm('C', 10)}".
    nfolds, metric, sigtest, statistic, resample, randomseed : how to validate and score.
    channel, latency, avgoverchan, avgovertime : what to decode.

    The `stat` has `performance`, `pvalue`, `statistic`, the maps `model1`, `model2`, ... in the
    data's shape, each fold's weights in `model`, and the validator in `cv`.

    >>> noise = np.random.default_rng(0).normal(size=(2, 20, 2, 3))
    >>> left, right = (
    ...     {"label": ["C3", "C4"], "time": [0.0, 0.1, 0.2], "trial": trials}
    ...     for trials in (noise[0], noise[1] + 9)
    ... )
    >>> stat = ft_timelockstatistics({"method": "crossvalidate"}, left, right)
    >>> stat.performance, stat.dimord, stat.model1.shape
    (1.0, 'chan_time', (2, 3))
    """
    return statistics(cfg, *data, kind="timelock")


def ft_freqstatistics(cfg: Mapping[str, Any], *data: Any) -> Struct:
    """Decode power spectra or time-frequency data, and return a FieldTrip `stat`.

    cfg is that of ft_timelockstatistics, and may also have `frequency` and `avgoverfreq`.
    Features that are NaN in every trial are left out, and are NaN in the maps.
    """
    return statistics(cfg, *data, kind="freq")


def ft_sourcestatistics(cfg: Mapping[str, Any], *data: Any) -> Struct:
    """Decode source reconstructions, and return a FieldTrip `stat`.

    cfg is that of ft_freqstatistics, without `channel`. Positions that are inside in every
    input are the features, and the maps are NaN elsewhere.
    """
    return statistics(cfg, *data, kind="source")


def statistics(cfg: Mapping[str, Any], *data: Any, kind: str | None = None) -> Struct:
    """Run a cfg on data of one `kind`, or of whichever kind the first input is."""
    _check_cfg(cfg)
    # Whatever can be refused without the data is refused before any is read or decoded.
    validator = make_validator(cfg)
    names = asked_statistics(cfg, validator.mva.kind)
    outputs = file_names(cfg, "outputfile")
    if len(outputs) > 1:
        raise InputError(f"cfg.outputfile names {len(outputs)} files. Name one.")
    targets = [writable_target(path, file_names(cfg, "inputfile")) for path in outputs]
    features = prepare(cfg, *_inputs(cfg, data), kind=kind)
    stat = _crossvalidate(cfg, validator, names, features)
    stat.cfg = _own_cfg(cfg, validator)
    for target in targets:
        save(target, stat=stat)
    return stat


def _check_cfg(cfg: Any) -> None:
    require_cfg(cfg)
    method = texts(option(cfg, "method", []))
    if method != ["crossvalidate"]:
        found = f"is {cfg['method']!r}, which ftmv does not offer" if method != [] else "is missing"
        raise InputError(f"cfg.method {found}. Set it to 'crossvalidate'.")
    for name in cfg:
        if name not in _KNOWN_FIELDS and name not in HOUSEKEEPING_FIELDS:
            raise unknown_name("cfg field", name, _KNOWN_FIELDS)


def _inputs(cfg: Mapping[str, Any], data: tuple[Any, ...]) -> list[Any]:
    paths, inputs = file_names(cfg, "inputfile"), list(data)
    if paths and data:
        raise InputError("Both cfg.inputfile and data were given. Keep one of them.")
    for path in paths:
        variables = load(path)
        if len(variables) != 1:
            raise InputError(
                f"cfg.inputfile {path} must hold one variable, but has {listing(variables)}. "
                "Load it, and give the data after the cfg."
            )
        inputs += variables.values()
    return inputs


def _crossvalidate(
    cfg: Mapping[str, Any], validator: ft_mv_crossvalidator, names: list[str], features: Features
) -> Struct:
    problem: list[Any] = [features.X, features.design, features.groups]
    if (dataset := option(cfg, "dataset")) is not None:
        numbers = read_partition(dataset, features.selection.inputs, "cfg.dataset")
        rows = [numbers == number for number in np.unique(numbers)]
        if len(rows) > 1:
            problem = [None if part is None else [part[own] for own in rows] for part in problem]
    # The maps of each fold need its trained methods, so they are dropped only afterwards.
    cv = validator.fresh()
    cv.compact = False
    cv = cv.train(*problem)
    stat = features.stat()
    stat.update(scores(cv, names))
    stat.update(model_fields(cv.mva, features))
    stat.cv = _compacted(cv) if validator.compact else cv
    if option(cfg, "compact") is not None and not is_yes(cfg, "compact"):
        stat.X, stat.Y = problem[:2]
    stat.trial = np.empty((0, 0))
    return stat


def _compacted(cv: ft_mv_crossvalidator) -> ft_mv_crossvalidator:
    """Return the validator as training with `compact` would have left it."""
    with warnings.catch_warnings():
        # Its mean is over the last step's features, which may differ where the maps' do not.
        warnings.filterwarnings("ignore", "An entry of the model differs")
        cv._mean_model()
    cv.compact = True
    vars(cv)["mva"] = [trained.fresh() for trained in cv.mva]
    return cv


def _own_cfg(cfg: Mapping[str, Any], validator: ft_mv_crossvalidator) -> Struct:
    """Return the cfg that repeats this analysis, without history or file names."""
    own = Struct({name: _doubles(cfg[name]) for name in cfg if name in _ANALYSIS_FIELDS})
    if validator.trainfolds or validator.testfolds:
        own.pop("nfolds", None)
    else:
        own.nfolds = validator.nfolds
    if isinstance(own.get("cv"), ft_mv_crossvalidator):
        own.cv = own.cv.fresh()
    mva = option(cfg, "mva", DEFAULT_MVA if isinstance(option(cfg, "cv", {}), Mapping) else None)
    own.mva = mva if isinstance(mva, str) else validator.mva
    return own


def _doubles(value: Any) -> Any:
    """Return a cfg's value with doubles for NumPy's integers, on which MATLAB would round."""
    if type(value) in (list, tuple, Cell):
        items = map(_doubles, value)
        return Cell(items, value.shape) if isinstance(value, Cell) else type(value)(items)
    is_integer = getattr(getattr(value, "dtype", None), "kind", None) in ("i", "u")
    # Past this, neighbouring integers share a double.
    if is_integer and not np.any(abs(doubles := value.astype(float)) >= 2**53):
        return doubles
    return value
