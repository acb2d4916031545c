"""The built-in methods, registered as any plugin's are."""

from ftmv.registry.hookspecs import hookimpl

_FAMILIES = {
    "base": ["analysis", "ndata", "noutput"],
    "validation": ["crossvalidator"],
    "preprocessors": ["standardizer", "pca", "whitener", "csp"],
    "selectors": ["selector", "filterer", "searchlight"],
    "predictors": ["naive", "rls", "svm", "klr", "rkls", "rfda", "lda", "ridge"],
    "meta": ["gridsearch", "one_against_one", "one_against_rest", "ensemble"],
}


@hookimpl
def ftmv_methods() -> dict[str, str]:
    """Return where each built-in method lives."""
    return {
        f"ft_mv_{name}": f"ftmv.{family}.{name}:ft_mv_{name}"
        for family, names in _FAMILIES.items()
        for name in names
    }
