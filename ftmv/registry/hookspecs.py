"""The hooks that a plugin may implement."""

import pluggy

hookspec = pluggy.HookspecMarker("ftmv")
hookimpl = pluggy.HookimplMarker("ftmv")


@hookspec
def ftmv_methods() -> dict[str, str]:
    """Return each method's name and where to import it from, as "package.module:class".

    Called once, when a method is first looked up. The module that implements this hook should
    import nothing heavy: a method's own module is imported when the method is first used.
    """
    raise NotImplementedError
