"""Power expectation propagation for logistic regression with a multivariate Laplace prior.

Each trial's likelihood, and each coefficient's prior given u and v, is replaced by a Gaussian
site. All sites are updated at once, with damping, until the evidence stops changing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ftmv.solvers.ep_gaussian import Gaussian, Marginals, TaskDesign
from ftmv.solvers.ep_moments import Tilted, laplace_moments, logistic_moments
from ftmv.solvers.jit import Array
from ftmv.solvers.laplace_prior import Prior

CONVERGED, OUT_OF_SWEEPS, STALLED = range(3)
_SMALLEST_STEP = 1e-10


class Settings(NamedTuple):
    """The power of each update, the temperature, and when to stop."""

    fraction: float
    temperature: float
    niter: int
    tolerance: float


class Sites(NamedTuple):
    """Precision and shift for each trial (k, h) and coefficient (kappa, g); precision for u, v."""

    k: Array
    h: Array
    kappa: Array
    g: Array
    rho: Array


class State(NamedTuple):
    """Some sites, the marginals that they give, and the sites that those ask for."""

    sites: Sites
    coefficients: Marginals
    auxiliary: Array
    evidence: float
    proposal: Sites


class Result(NamedTuple):
    """The last state, why it is the last, and how many sweeps led to it."""

    state: State
    status: int
    sweeps: int


def propagate(
    tasks: list[TaskDesign],
    prior: Prior,
    scale: float,
    settings: Settings,
    each_sweep: Callable[[], None] = lambda: None,
) -> Result | None:
    """Return the fixed point, or the last state on the way; None if no step could be taken."""
    n, d, start = sum(task.ntrials for task in tasks), len(prior.variances), 0.1
    k, kappa = (np.full(m, x / settings.temperature) for m, x in ((n, start), (d, start / scale)))
    state = _evaluate(tasks, prior, Sites(k, np.zeros(n), kappa, *np.zeros((2, d))), settings)
    if state is None:
        return None
    step, last_change = 1.0, 0.0
    for sweep in range(settings.niter):
        while True:
            each_sweep()
            pairs = zip(state.sites, state.proposal, strict=True)
            sites = Sites(*(step * new + (1 - step) * old for old, new in pairs))
            if (reached := _evaluate(tasks, prior, sites, settings)) is not None:
                break
            step /= 2
            if step < _SMALLEST_STEP:
                return Result(state, STALLED, sweep) if sweep else None
        change, state = reached.evidence - state.evidence, reached
        if abs(change) <= step * settings.tolerance:
            return Result(state, CONVERGED, sweep + 1)
        step = min(1.0, 1.9 * step)
        if change * last_change < 0:
            step /= 2
        last_change = change
    return Result(state, OUT_OF_SWEEPS, settings.niter)


def by_task(
    tasks: list[TaskDesign], of_trials: Array, of_coefficients: Array
) -> list[tuple[Array, Array]]:
    """Split a value a trial and a value a coefficient among the tasks."""
    edges = np.cumsum([task.ntrials for task in tasks])[:-1]
    return list(zip(np.split(of_trials, edges), np.split(of_coefficients, len(tasks)), strict=True))


# An overflow shows in the evidence, and the step is then refused.
@np.errstate(all="ignore")
def _evaluate(
    tasks: list[TaskDesign], prior: Prior, sites: Sites, settings: Settings
) -> State | None:
    """Return the state at these sites, or None if it or a cavity is no distribution."""
    power = settings.fraction
    if (updated := prior.updated(sites.rho, settings.temperature)) is None:
        return None
    auxiliary, auxiliary_logdet = updated
    auxiliary_cavity = auxiliary / (1 - power * sites.rho * auxiliary)
    if not (auxiliary_cavity > 0).all() or (found := _marginals(tasks, sites)) is None:
        return None
    trials, coefficients, logdet = found

    cavity = _cavity(trials, sites.h, power)
    tilted = logistic_moments(*cavity, power / settings.temperature)
    k, h, trial_terms = _matched(cavity, tilted, power, least=1e-14 * cavity[0])

    cavity = _cavity(coefficients, sites.g, power)
    tilted, new_auxiliary = laplace_moments(*cavity, auxiliary_cavity, power)
    kappa, g, coefficient_terms = _matched(cavity, tilted, power, least=1e-8 / new_auxiliary)
    rho = (1 / new_auxiliary - 1 / auxiliary_cavity) / power

    terms = trial_terms + coefficient_terms + np.log(auxiliary_cavity / new_auxiliary).sum()
    fit = sites.h @ trials.mean + sites.g @ coefficients.mean
    evidence = float(terms / power + (fit - logdet) / 2 - auxiliary_logdet + prior.logdet)
    if not np.isfinite(evidence):
        return None
    return State(sites, coefficients, auxiliary, evidence, Sites(k, h, kappa, g, rho))


def _marginals(tasks: list[TaskDesign], sites: Sites) -> tuple[Marginals, Marginals, float] | None:
    """Return the marginals of all trials and coefficients, and the precision's log determinant."""
    parts, logdet = [], 0.0
    precisions, shifts = by_task(tasks, sites.k, sites.kappa), by_task(tasks, sites.h, sites.g)
    for task, precision, shift in zip(tasks, precisions, shifts, strict=True):
        gaussian = Gaussian(task, *precision)
        if not gaussian.is_proper:
            return None
        parts.append(gaussian.marginals(*shift))
        logdet += gaussian.logdet()
    trials, coefficients = (Marginals(*np.hstack(each)) for each in zip(*parts, strict=True))
    is_proper = (trials.variance > 0).all() and (coefficients.variance > 0).all()
    return (trials, coefficients, logdet) if is_proper else None


def _cavity(marginals: Marginals, site_shift: Array, power: float) -> tuple[Array, Array]:
    """Return the precision and shift that are left when this power of the site is removed."""
    mean, variance, rest = marginals
    return (1 - power + power * rest) / variance, mean / variance - power * site_shift


def _matched(
    cavity: tuple[Array, Array], tilted: Tilted, power: float, least: Array
) -> tuple[Array, Array, float]:
    """Return the sites that give the tilted moments, and their sum in the evidence.

    Both true factors are log-concave, so only rounding or the quadrature can ask for a negative
    precision. Such a site gets `least` and still matches the mean; refusing it would stall all.
    """
    precision = np.maximum((1 / tilted.variance - cavity[0]) / power, least)
    total = cavity[0] + power * precision
    terms = tilted.log_mass + (np.log(total) - total * tilted.mean**2) / 2
    return precision, (total * tilted.mean - cavity[1]) / power, float(terms.sum())
