"""The hooks that a plugin may implement, in the module that its `ftmv` entry point names.

Mark each with `@ftmv.hookimpl`. All are called once, when ftmv first looks up a name, and every
plugin's answer counts. They return import paths and not objects, so that the hook module need
import nothing but ftmv: the code behind a path is imported when it is first used.
"""

from collections.abc import Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("ftmv")
hookimpl = pluggy.HookimplMarker("ftmv")


@hookspec
def ftmv_methods() -> Mapping[str, Any]:
    """Return each method's name, `ft_mv_<name>`, and its class, as "package.module:class".

    For a method that needs other packages, give a tuple of the path and a `ftmv.Needs` for each.
    `ftmv methods` then shows whether they are installed, without importing them. `|` joins
    packages of which any one will do:

        TORCH = ftmv.Needs("torch", extra="torch")      # an extra of ftmv itself
        ENGINE = ftmv.Needs("matlab.engine", extra="matlab") | ftmv.Needs("oct2py", extra="octave")
        RIEMANN = ftmv.Needs("pyriemann", install="pip install pyriemann")

        return {"ft_mv_plain": "mine.plain:ft_mv_plain", "ft_mv_net": ("mine.net:ft_mv_net", TORCH)}

    The class's module must import without those packages. The method gets one when it trains,
    with `torch = ftmv.require(TORCH, user=self.name())`, whose error has the install command.

    A class that runs code which its options name sets `runs_outside_code = True`. A file that
    holds it then loads only with `trust=True`.
    """
    raise NotImplementedError


@hookspec
def ftmv_metrics() -> Mapping[str, Any]:
    """Return each metric's name, in lower case, and its `ftmv.Metric`, as "package.module:name".

    `ftmv.metric` makes one from a plain function. A tuple adds `Needs`, as for a method.
    """
    raise NotImplementedError


@hookspec
def ftmv_significance_tests() -> Mapping[str, Any]:
    """Return each test's name, in lower case, and its function, as "package.module:function".

    `function(wins, losses)` gets two vectors of counts, an entry a problem: the trials on which
    only the classifier is right, and those on which only its rival is. It returns the one-sided
    p-value of each. It is asked only where wins exceed losses; elsewhere p is 1.
    """
    raise NotImplementedError


@hookspec
def ftmv_value_types() -> Mapping[str, Any]:
    """Return each type that saved models may hold, as {"package.type": (source, module)}.

    `module` calls `ftmv.register_value_type("package.type", ...)` as it is imported. That happens
    when a file holds the type, or when a model is saved with a value whose class, or a parent of
    it, comes from the top-level package `source`. For a class of the plugin's own package,
    `module` alone will do:

        return {"mine.forest": ("sklearn", "mine.saving"), "mine.weights": "mine.weights"}

    A `from_fields` that could run something asks `ftmv.is_trusted()`, or calls
    `ftmv.require_trust(what)`, which refuses unless the file is loaded with `trust=True`.
    """
    raise NotImplementedError


@hookspec
def ftmv_converters() -> Mapping[str, Any]:
    """Return, for a top-level package, the function that reads its objects as data.

    As in {"mne": "mine.convert:as_data"}. `ftmv.registry.converter_for(obj)` imports and returns
    that function for an object whose class, or a parent of it, comes from the package. The
    function returns an `ftmv.Foreign`, or None for an object that holds no data.
    """
    raise NotImplementedError
