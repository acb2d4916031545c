"""The maps in a `stat`: the means `model1`, `model2`, ... and `model`, a struct a fold."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ftmv.base.analysis import ft_mv_analysis, steps_of
from ftmv.base.families import Holder
from ftmv.base.memory import require_memory
from ftmv.base.method import ft_mv_method
from ftmv.base.ndata import ft_mv_ndata
from ftmv.fieldtrip.features import Features
from ftmv.fieldtrip.weights import make_probes, trace
from ftmv.io.values import Cell, Column, Struct
from ftmv.validation.mean_model import MeanModel


def model_fields(folds: list[ft_mv_method], features: Features) -> Struct:
    """Return the maps of each fold's trained pipeline, and their means."""
    advice = "Use fewer folds, or select fewer features."
    require_memory(8 * len(folds) * features.kept.size, "A map for each fold", advice)
    probes = make_probes(features.X)
    means: dict[str, MeanModel] = {}
    structs: dict[str, list[Struct]] = {}
    for fold, pipeline in enumerate(folds):
        for suffix, steps in _strands(_steps(pipeline)):
            traced = trace(steps, probes, partial(_shaped, features))
            means.setdefault(suffix, MeanModel()).add((traced.entries, traced.descriptions))
            if suffix not in structs:
                structs[suffix] = [Struct() for _ in folds]
            structs[suffix][fold].update(traced.named)
    fields = Struct()
    for suffix, mean in means.items():
        for kind, items in zip(("model", "desc"), mean.result(), strict=True):
            fields.update(
                {f"{kind}{n}{inner}": item for n, inner, item in _numbered(items, suffix)}
            )
    by_column = [struct for column in structs.values() for struct in column]
    fields.model = Cell(by_column, (len(folds), len(structs)))
    return fields


def _steps(method: ft_mv_method) -> list[ft_mv_method]:
    """Return a pipeline's steps, with those of a search's best pipeline in the search's place."""
    steps = []
    for step in steps_of(method):
        inner: Any = vars(step).get("mva")
        delegates = step._container and isinstance(inner, ft_mv_analysis) and inner._is_trained()
        steps += _steps(inner) if delegates else [step]
    return steps


def _strands(steps: list[Any], suffix: str = "") -> Iterator[tuple[str, list[ft_mv_method]]]:
    """Yield the steps for each dataset, output or member, and a suffix such as '_2' for which."""
    *earlier, last = steps
    # An early online fold, or a pair of classes that a fold lacks, had nothing to learn from.
    if not last._is_trained():
        return
    members = getattr(last, last._held) if isinstance(last, Holder) else None
    if all(isinstance(step, ft_mv_ndata) for step in steps):
        strands = list(zip(*(step.mvmethod for step in steps), strict=True))
    elif isinstance(members, list) and not any(isinstance(s, ft_mv_ndata) for s in steps):
        strands = [(*earlier, member) for member in members]
    else:
        yield suffix, steps
        return
    for number, strand in enumerate(strands, 1):
        yield from _strands([s for method in strand for s in _steps(method)], f"{suffix}_{number}")


def _numbered(entries: list[Any], suffix: str) -> Iterator[tuple[int, str, Any]]:
    """Yield each array's number in its model, and which of several models that is."""
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, list):
            yield from _numbered(entry, f"{suffix}_{number}")
        else:
            yield number, suffix, entry


def _shaped(features: Features, values: np.ndarray) -> np.ndarray:
    """Return a row a feature in the data's shape, with any columns on a further axis."""
    if values.ndim > 1:
        return np.stack([features.to_map(column) for column in values.T], axis=-1)
    shaped = features.to_map(values)
    return shaped.view(Column) if shaped.ndim == 1 else shaped
