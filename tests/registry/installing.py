"""Plugins laid out as pip does, and Python started with them."""

import os
import subprocess
import sys
import textwrap


def run(arguments, folder=""):
    """Return a finished Python that could import from `folder`."""
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def python(code, folder=""):
    return run(["-c", textwrap.dedent(code)], folder)


def declare(folder, package, modules, version="1.0"):
    """Write the metadata of a distribution with these entry points."""
    info = folder / f"{package.replace('-', '_')}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n")
    lines = [f"{name} = {module}\n" for name, module in modules.items()]
    (info / "entry_points.txt").write_text("".join(["[ftmv]\n", *lines]))


def install(folder, package, hook):
    """Lay out a distribution of one module."""
    (folder / f"{package}.py").write_text(textwrap.dedent(hook))
    declare(folder, package, {package: package})


def offering(**answers):
    """Return a hook module. `methods="{...}"` is the source of what ftmv_methods returns."""
    hooks = [
        f"@hookimpl\ndef ftmv_{hook}():\n    return {text}\n" for hook, text in answers.items()
    ]
    return "".join(["from ftmv import Needs, hookimpl\n", *hooks])
