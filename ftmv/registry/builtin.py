"""The built-in methods, registered as any plugin's are."""

from ftmv.registry.hookspecs import hookimpl

_FAMILIES = {
    "base": ["analysis", "ndata", "noutput"],
    "validation": ["crossvalidator"],
    "preprocessors": ["standardizer"],
    "predictors": ["naive", "rls", "svm", "klr", "rkls"],
    "meta": ["gridsearch"],
}


@hookimpl
def ftmv_methods() -> dict[str, str]:
    """Return where each built-in method lives."""
    return {
        f"ft_mv_{name}": f"ftmv.{family}.{name}:ft_mv_{name}"
        for family, names in _FAMILIES.items()
        for name in names
    }
