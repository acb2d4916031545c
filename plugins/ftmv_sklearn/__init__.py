"""scikit-learn's estimators as ftmv methods, and ftmv's methods as estimators.

Importing this package does not import scikit-learn.
"""

from typing import Any

import ftmv
from ftmv_sklearn.hooks import SKLEARN

__all__ = ["as_estimator"]


def as_estimator(mva: Any) -> Any:
    """Return a method or pipeline as a scikit-learn classifier, regressor or transformer.

    Its steps' options are parameters, named as in `svm__C`.

    >>> as_estimator([ftmv.ft_mv_standardizer, ftmv.ft_mv_svm]).set_params(svm__C=10)
    MvaClassifier(mva=ft_mv_analysis([ft_mv_standardizer(), ft_mv_svm(C=10.0)]))
    """
    ftmv.require(SKLEARN, user="as_estimator")
    from ftmv_sklearn.adapters import adapter_for

    return adapter_for(mva)
