"""The maps in a `stat`: the means `model1`, `model2`, ... and `model`, a struct a fold."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ftmv.base.analysis import ft_mv_analysis, steps_of
from ftmv.base.memory import require_memory
from ftmv.base.method import ft_mv_method
from ftmv.base.ndata import ft_mv_ndata
from ftmv.base.noutput import ft_mv_noutput
from ftmv.fieldtrip.features import Features
from ftmv.fieldtrip.weights import Traced, make_probes, trace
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
        # The first folds of online validation have nothing to learn from.
        for suffix, traced in _traced(_steps(pipeline), probes) if pipeline._is_trained() else []:
            means.setdefault(suffix, MeanModel()).add((traced.entries, traced.descriptions))
            struct = structs.setdefault(suffix, [Struct() for _ in folds])[fold]
            for name in ("weights", "primal"):
                if (values := getattr(traced, name)) is not None:
                    struct[name] = _shaped(values, features, has_outputs=True)
    fields = Struct()
    for suffix, mean in means.items():
        entries, descriptions = mean.result()
        for number, inner_suffix, entry in _numbered(entries):
            fields[f"model{number}{suffix}{inner_suffix}"] = _shaped(entry, features)
        fields.update({f"desc{n}{inner}": text for n, inner, text in _numbered(descriptions)})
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


def _traced(steps: list[Any], probes: np.ndarray, suffix: str = "") -> Iterator[tuple[str, Traced]]:
    """Yield the model for each dataset and output, with a suffix such as '_2' that says which."""
    *earlier, last = steps
    if all(isinstance(step, ft_mv_ndata) for step in steps):
        strands = [list(copies) for copies in zip(*(s.mvmethod for s in steps), strict=True)]
    elif any(isinstance(step, ft_mv_ndata) or step._trial_shape() is None for step in steps):
        # A method that takes all datasets at once cannot be probed with one.
        entries, descriptions = last.model()
        yield suffix, Traced(entries, descriptions, None, None)
        return
    elif isinstance(last, ft_mv_noutput):
        strands = [[*earlier, copy] for copy in last.mvmethod]
    else:
        yield suffix, trace(steps, probes)
        return
    for number, strand in enumerate(strands, 1):
        unrolled = [step for method in strand for step in _steps(method)]
        yield from _traced(unrolled, probes, f"{suffix}_{number}")


def _numbered(entries: list[Any], suffix: str = "") -> Iterator[tuple[int, str, Any]]:
    """Yield each array's number in its model, and which of several models that is."""
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, list):
            yield from _numbered(entry, f"{suffix}_{number}")
        else:
            yield number, suffix, entry


def _shaped(values: np.ndarray, features: Features, has_outputs: bool = False) -> np.ndarray:
    """Return a value a feature in the data's shape, and anything else as it is."""
    if values.size == features.X[0].size:
        shaped = features.to_map(values)
        return shaped.view(Column) if shaped.ndim == 1 else shaped
    # A square matrix relates features to features, and is no stack of maps.
    if values.shape[:-1] == (features.X[0].size,) and (has_outputs or len(set(values.shape)) > 1):
        return np.stack([features.to_map(column) for column in values.T], axis=-1)
    return values
