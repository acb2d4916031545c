"""Data, folds, and the sizes on which each method is timed."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from harness import shared

import ftmv


class Case(NamedTuple):
    """One input. Its shape has the trials first."""

    size: str
    aspect: str
    is_easy: bool
    shape: tuple[int, ...]

    def __str__(self) -> str:
        difficulty = "easy" if self.is_easy else "noise"
        return f"{self.size}, {self.aspect}, {difficulty}, {shape_text(self.shape)}"

    def trials(self, nclasses: int = 2, together: int | None = None) -> tuple[Any, Any]:
        """Return X and Y. If easy, any `together` features (by default all) part the classes."""
        nfeatures = int(np.prod(self.shape[1:]))
        together = together or nfeatures
        effect = 4 * (1 + together / self.shape[0]) ** 0.25 * np.sqrt(nfeatures / together)
        X, Y = simulate(self.shape[0], nfeatures, effect * self.is_easy, nclasses)
        return X.reshape(self.shape), Y

    def values(self, noutputs: int = 1) -> tuple[Any, Any]:
        """Return X, and targets for a regression."""
        return outputs(*self.shape, noutputs, signal=3.0 * self.is_easy)


Shapes = dict[str, Sequence[tuple[int, ...]]]
FLAT: Shapes = {
    "wide": [(54, 230), (260, 2700), (260, 27_000)],
    "tall": [(170, 14), (1300, 85), (13_000, 85)],
}


def covering(aspect: str, is_easy: bool, shapes: Shapes = FLAT) -> Iterator[Case]:
    """Yield three cases that meet each size, both aspects and both difficulties.

    The arguments describe the usual and the ten-times case, which differ only in size, so that
    their times show the growth. The small case is their opposite.
    """
    other = "tall" if aspect == "wide" else "wide"
    yield Case("small", other, not is_easy, shapes[other][0])
    yield Case("usual", aspect, is_easy, shapes[aspect][1])
    yield Case("ten times", aspect, is_easy, shapes[aspect][2])


def digits() -> tuple[Any, Any]:
    """Return the 69digits recording: X, Y."""
    found = ftmv.load(shared("69digits", "69digits.mat"), "X", "Y")
    return np.ascontiguousarray(found["X"]), np.asarray(found["Y"], int)


def shape_text(shape: Sequence[int]) -> str:
    return " x ".join(f"{length:,}" for length in shape)


def simulate(
    ntrials: int, nfeatures: int, effect: float = 2.0, nclasses: int = 2
) -> tuple[Any, Any]:
    """Return trials with correlated noise, around class means of length `effect`."""
    rng = np.random.default_rng(ntrials + nfeatures)
    Y = np.arange(ntrials) % nclasses + 1
    X = rng.standard_normal((ntrials, nfeatures))
    X += rng.standard_normal((ntrials, 20)) @ rng.standard_normal((20, nfeatures)) / np.sqrt(20)
    X += effect * (rng.standard_normal((nclasses, nfeatures)) / np.sqrt(nfeatures))[Y - 1]
    return X, Y


def outputs(ntrials: int, nfeatures: int, noutputs: int, signal: float = 1.0) -> tuple[Any, Any]:
    """Return trials, and linear targets with noise of variance 1."""
    rng, X = np.random.default_rng(0), simulate(ntrials, nfeatures)[0]
    Y = signal * X @ rng.standard_normal((nfeatures, noutputs)) / np.sqrt(nfeatures)
    return X, np.squeeze(Y + rng.standard_normal(Y.shape))


def oscillations(shape: Sequence[int], effect: float) -> tuple[Any, Any]:
    """Return mixed sources, of which one has an amplitude that depends on the class."""
    rng, Y = np.random.default_rng(0), np.arange(shape[0]) % 2 + 1
    sources = rng.standard_normal(shape)
    sources[:, 0] *= 1 + effect * Y[:, None]
    return rng.standard_normal((shape[1], shape[1])) @ sources, Y


def ball(side: int) -> Any:
    """Return the mask of the largest ball in a cube."""
    return np.square(np.indices([side] * 3) - (side - 1) / 2).sum(axis=0) <= (side / 2) ** 2


def folds(ntrials: int, count: int, nclasses: int = 2) -> tuple[list[Any], list[tuple[Any, Any]]]:
    """Return the same folds for ftmv and for scikit-learn, stratified for `simulate`'s labels."""
    fold = fold_numbers(ntrials, count, nclasses) - 1
    splits = [(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(count)]
    return [test + 1 for _, test in splits], splits


def drawn_folds(X: Any, Y: Any, options: dict[str, Any], groups: Any = None) -> list[Any]:
    """Return, for scikit-learn, the folds that a validator with these options draws."""
    quick = ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_naive, **options).train(X, Y, groups=groups)
    sides = zip(quick.trainfolds, quick.testfolds, strict=True)
    return [tuple(np.asarray(rows, int) - 1 for rows in each) for each in sides]


def fold_numbers(ntrials: int, count: int, nclasses: int = 2) -> Any:
    """Return the fold that tests each trial, from 1."""
    return np.arange(ntrials) // nclasses % count + 1
