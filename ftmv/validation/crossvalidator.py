"""Cross-validation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ftmv.base import checks
from ftmv.base.design import squeezed
from ftmv.base.errors import InputError
from ftmv.base.families import ft_mv_meta
from ftmv.base.inputs import for_each
from ftmv.base.method import Model, ft_mv_method
from ftmv.base.options import learned, option
from ftmv.base.sequences import arranged_like
from ftmv.solvers.jit import Array
from ftmv.validation.given_folds import as_folds
from ftmv.validation.mean_model import MeanModel
from ftmv.validation.metrics import find_metric
from ftmv.validation.performance import as_result
from ftmv.validation.plan import make_plan
from ftmv.validation.running import run_folds
from ftmv.validation.significance import against_majority, as_sigtest
from ftmv.validation.tested import Tested, evaluate, metric_for

_as_count = checks.number(
    "a number of folds, inf, a proportion between 0 and 1, 'online' or 'datasets'",
    lambda x: x > 0 and (x < 1 or x == np.inf or x.is_integer()),
    lambda x: int(x) if x.is_integer() else float(x),
)
_as_scheme = checks.choice("nfolds", ["online", "datasets"])


def _as_nfolds(value: Any, name: str) -> Any:
    if isinstance(value, str):
        return _as_scheme(value, name)
    if isinstance(value, type):
        raise checks.must_be(name, f"a number or a splitter, such as {value.__name__}(...)", value)
    return value if hasattr(value, "split") else _as_count(value, name)


class ft_mv_crossvalidator(ft_mv_meta):
    """Trains a method on part of the trials and tests it on the rest, fold by fold.

    mva : the method or pipeline. Afterwards, each fold's trained copy.
    nfolds : a number of stratified folds; inf to leave one trial or group out; a proportion to
        train on; 1 to test on the training set; 'online' to train on the trials before each
        one; 'datasets' to leave one of several datasets out; or a scikit-learn splitter.
    trainfolds, testfolds : lists of trial indices, from 1, in place of `nfolds`. One will do.
    metric : the default of `performance`; if empty, 'accuracy' or 'r2'.
    sigtest : the default of `significance`: 'binomial' or 'mcnemar'.
    balance : copy training trials, and drop test trials, until the classes are equally large.
    compact : keep only the mean `model`, not each fold's trained copy.
    init : the seed of the folds; if empty, they differ each time.

    Training sets `trainfolds`, `testfolds`, `post` (the output of `test`) and `design` (the true
    Y), each a list over folds, or over datasets and then folds.

    >>> from ftmv import datasets, ft_mv_standardizer, ft_mv_svm
    >>> d = datasets.simulate_digits()
    >>> cv = ft_mv_crossvalidator(mva=[ft_mv_standardizer(), ft_mv_svm()]).train(d["X"], d["Y"])
    >>> cv.performance("accuracy") > 0.8, cv.model[0].shape == d["X"][0].shape
    (True, True)
    """

    nfolds: Any = option(default=10, check=checks.optional(_as_nfolds, 10))
    trainfolds: Any = option(default=None, check=checks.optional(as_folds))
    testfolds: Any = option(default=None, check=checks.optional(as_folds))
    metric: str | None = option(
        default=None, check=checks.optional(lambda name, _: find_metric(name).name)
    )
    sigtest: str | None = option(default=None, check=as_sigtest)
    balance: bool = option(default=False, check=checks.flag)
    compact: bool = option(default=False, check=checks.flag)
    init: int | None = option(default=1, check=checks.seed)
    post: list[Any] = learned()
    design: list[Any] = learned()

    _container = _validates = True
    _scores_time_points = False
    threadsafe = property(ft_mv_meta._children_are_threadsafe)

    def performance(self, metric: str | None = None) -> Any:
        """Return the metric over all folds; for several datasets, a list.

        'auc' is the mean over folds. Where folds lack a class, their scores are pooled, each
        fold's centred on the midpoint of its training classes' mean scores. With very many
        features, those scores come from training sets cut to the same class sizes in each fold.
        """
        found = metric_for(metric or self.metric, self._is_classifier())
        return self._for_each(lambda folds: evaluate(found, folds, folds[0].outputs.test.shape[1]))

    def significance(self, sigtest: str | None = None) -> Any:
        """Return the p-value against always answering the commonest class; NaN without a test."""
        name, is_classifier = as_sigtest(sigtest or self.sigtest, "sigtest"), self._is_classifier()
        if name is None:
            return self._for_each(lambda folds: np.array(np.nan))
        if not is_classifier:
            raise InputError(
                f"The {name} test counts correct classes, so it cannot judge a regressor."
            )
        if self._scores_time_points:
            raise InputError(
                f"The time points of a trial are not independent, so the {name} test would be "
                "invalid. Judge the score against scores with the trials of Y shuffled."
            )
        if self._labels_belong_to_groups:
            raise InputError(
                f"Each group has one label, so its trials are not independent and the {name} test "
                "would be invalid. Judge the score against scores with the groups' labels shuffled."
            )
        return self._for_each(lambda folds: against_majority(name, folds))

    @property
    def model(self) -> list[Any]:  # type: ignore[override]
        """The mean over folds of the last step's model: a list of arrays."""
        return self._mean_model()[0]

    @property
    def description(self) -> list[Any]:
        """What each entry of `model` is."""
        return self._mean_model()[1]

    def _fit(self, X: Any, Y: Any) -> None:
        mva, mean = self._supplied(), MeanModel()
        plan = make_plan(self._options, mva, X, Y)
        if self.metric:
            metric_for(self.metric, plan.Y[0].settled)

        def keep(trained: ft_mv_method | None) -> ft_mv_method:
            if self.compact and trained is not None:
                mean.add(trained.model())
            return mva.fresh() if self.compact or trained is None else trained

        results = run_folds(plan, mva, keep)
        # A method may join several datasets in one output.
        datasets = range(len(results[-1].post))

        def listed(lists: list[Any]) -> Any:
            return lists if plan.several and len(lists) == len(plan.X) else lists[0]

        self.mva = [result.kept for result in results]
        self.trainfolds = listed(
            [[checks.shown(fold.train) for fold in folds] for folds in plan.folds]
        )
        self.testfolds = listed(
            [[checks.shown(fold.test) for fold in folds] for folds in plan.folds]
        )
        post = [[result.post[d] for result in results] for d in datasets]
        design = [[plan.Y[d].given[fold.test] for fold in plan.folds[d]] for d in datasets]
        if plan.timewise:
            design = [list(map(arranged_like, *pair)) for pair in zip(post, design, strict=True)]
            self._scores_time_points = plan.scores_time_points
        else:
            post, design = for_each(post, squeezed), for_each(design, squeezed)
        self.post, self.design = listed(post), listed(design)
        if plan.Y[0].settled:
            self.classes = listed(
                [
                    Y.classes if Y.noutputs == 1 or plan.timewise else Y.class_lists
                    for Y in plan.Y[: len(datasets)]
                ]
            )
        # Datasets x outputs x folds.
        self._tested = [
            list(map(list, zip(*(result.tested[d] for result in results), strict=True)))
            for d in datasets
        ]
        if self.nfolds == "datasets" and not (
            self._options["trainfolds"] or self._options["testfolds"]
        ):
            self._tested = [
                [[fold] for fold in outputs] for outputs in zip(*self._tested[0], strict=True)
            ]
        self._labels_belong_to_groups = plan.labels_belong_to_groups
        self._model = mean.result() if self.compact else None
        if self.verbose:
            print(f"validated {mva.name()} on {len(results)} folds")

    def _outputs(self, X: Any) -> Any:
        raise InputError(
            "A crossvalidator scores a method and predicts nothing. Train the method itself on "
            "all trials."
        )

    def _is_classifier(self) -> bool:
        self._require_trained("has no results")
        return self.classes is not None

    def _for_each(self, score: Callable[[list[Tested]], Array]) -> Any:
        def over_outputs(outputs: list[list[Tested]]) -> Any:
            scored = [[fold for fold in folds if len(fold.truth)] for folds in outputs]
            if not all(scored):
                raise InputError("No test trial has a label, so there is nothing to score.")
            values = [score(folds) for folds in scored]
            if len({np.shape(each) for each in values}) > 1:
                return values
            return as_result(values[0] if len(values) == 1 else np.stack(values))

        results = [over_outputs(outputs) for outputs in self._tested]
        return results[0] if len(results) == 1 else results

    def _mean_model(self) -> Model:
        """Average when first asked, as some models cost more than their training."""
        self._require_trained("has no model")
        if self._model is None:
            mean = MeanModel()
            for trained in self.mva if isinstance(self.mva, list) else []:
                if trained._is_trained():
                    mean.add(trained.model())
            self._model = mean.result()
        return self._model


def as_validator(value: Any, name: str) -> ft_mv_crossvalidator:
    """Allow a crossvalidator."""
    if not isinstance(value, ft_mv_crossvalidator):
        raise checks.must_be(name, "an ft_mv_crossvalidator", value)
    return value
