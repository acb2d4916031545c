import os
import subprocess
import sys
import textwrap

import ftmv
import ftmv._names


def python(code, folder=""):
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        env=environment,
    )
    assert done.returncode == 0, done.stderr
    return done


def install(folder, package, hook):
    """Lay out a distribution as pip does."""
    (folder / f"{package}.py").write_text(hook)
    info = folder / f"{package}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[ftmv]\n{package} = {package}\n")


def offering(**targets):
    return f"import ftmv\n@ftmv.hookimpl\ndef ftmv_methods():\n    return {targets}\n"


def test_listing_imports_no_implementation():
    code = """
        import sys, ftmv
        assert "ft_mv_svm" in ftmv.methods()
        print([name for name in ("numpy", "numba", "scipy", "ftmv.predictors") if name in sys.modules])
    """
    assert python(code).stdout == "[]\n"


def test_editors_see_every_public_name():
    bundled = {
        name
        for name in dir(ftmv)
        if name.startswith("ft_mv_") and not getattr(ftmv, name).__module__.startswith("ftmv.")
    }
    assert set(ftmv._names.__all__) == set(dir(ftmv)) - bundled


def test_a_strangers_method_joins_and_a_broken_plugin_does_not_stop_it(tmp_path):
    install(
        tmp_path,
        "good",
        offering(
            ft_mv_good="good_method:Good", ft_mv_svm="good_method:Good", ft_mv_gone="gone:Gone"
        ),
    )
    install(tmp_path, "broken", "raise RuntimeError('no licence')")
    (tmp_path / "good_method.py").write_text("import ftmv\nclass Good(ftmv.ft_mv_naive): pass")
    done = python("from ftmv import *; print(ft_mv_good().name(), ft_mv_svm().name())", tmp_path)
    assert done.stdout == "Good ft_mv_svm\n"
    for expected in "no licence", "cannot replace the built-in ft_mv_svm", "ft_mv_gone":
        assert expected in done.stderr


def test_two_claims_to_a_name_are_an_error_that_names_both(tmp_path):
    for package in "first", "second":
        install(tmp_path, package, offering(ft_mv_twice="os:getcwd"))
    code = """
        import ftmv
        try:
            ftmv.ft_mv_twice
        except ftmv.FtmvError as error:
            print(error)
    """
    message = python(code, tmp_path).stdout
    assert "first" in message and "second" in message
