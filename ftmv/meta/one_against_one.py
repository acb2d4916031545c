"""A classifier for each pair of classes."""

from functools import cache
from itertools import combinations

import numpy as np

from ftmv import checks
from ftmv.base.options import option
from ftmv.data.outputs import Outputs
from ftmv.meta.pairwise import Pairwise, margin_of
from ftmv.solvers.compile.jit import Array, as_input
from ftmv.solvers.stats.scores import tally
from ftmv.spaces.subsets import Subsets


class ft_mv_one_against_one(Pairwise):
    """Trains a copy of a two-class method on each pair of classes, and lets them vote.

    mva : the method. Afterwards, the copies for the pairs (1, 2), (1, 3), ..., (2, 3), ...
    combfun : turns the list of the pairs' outputs, each trials by classes, into that of `test`.
        By default they are summed, and each row is scaled to sum to 1.
    balance : cut both classes of a pair, at random, to the smaller one's size.
    init : the seed of that.

    `decision` is the votes, plus under a third of a vote for the pairs' summed scores. That
    settles a tie in `predict` and in a validator, so that no class wins for being first.

    >>> from ftmv import ft_mv_svm
    >>> clf = ft_mv_one_against_one(mva=ft_mv_svm()).train([0, 1, 4, 5, 8, 9], list("aabbcc"))
    >>> clf.predict([[4.5]]).tolist(), len(clf.mva)
    (['b'], 3)
    """

    balance: bool = option(default=False, check=checks.flag)

    def _column_names(self, classes: list[str], count: int) -> list[str]:
        return [f"{second} against {first}" for first, second in combinations(classes, 2)]

    def _count(self, nclasses: int) -> int:
        return nclasses * (nclasses - 1) // 2

    def _sides(self, codes: Array, nclasses: int, earlier: int) -> Subsets:
        members = [(codes == k).nonzero()[0] for k in range(nclasses)]
        if not self.balance or len(set(map(len, members))) == 1:
            return Subsets.of(members).take(_pairs(nclasses).T.ravel())
        rng, sides = np.random.default_rng(self.init), []
        for pair in combinations(members, 2):
            # An online method that is handed one class alone would otherwise learn nothing.
            size = min(map(len, pair))
            sides += [rng.choice(rows, size, replace=False) if size else rows for rows in pair]
        return Subsets.of(sides)

    def _tally(self, outputs: Outputs, problems: Array, nclasses: int) -> Array:
        margins, (first, second) = margin_of(outputs), _pairs(nclasses)[:, problems]
        shape, margins = margins.shape[1:], as_input(margins).reshape(len(problems), -1)
        if outputs.link == Outputs.of_margins:
            won = np.where(margins == margins, margins > 0, np.nan)
            lost = 1 - won
        elif outputs.link == Outputs.of_log_odds:
            with np.errstate(over="ignore"):
                won = 1 / (1 + np.exp(-margins))
            lost = 1 - won
        else:
            lost, won = (as_input(outputs.test[..., k]).reshape(margins.shape) for k in (0, 1))
        return tally(first, second, lost, won, margins, nclasses).reshape(2, nclasses, *shape)

    def _scores(self, votes: Array, margins: Array) -> Array:
        return votes + margins / (3 * (1 + abs(margins)))

    def _for_combfun(self, tests: list[Array]) -> list[Array]:
        spread = np.zeros((len(tests), len(tests[0]), self.nclasses))
        for matrix, pair, test in zip(
            spread, combinations(range(self.nclasses), 2), tests, strict=True
        ):
            matrix[:, pair] = test
        return list(spread)


@cache
def _pairs(nclasses: int) -> Array:
    """Return each pair's first class, and its second."""
    return np.array(np.triu_indices(nclasses, 1))
