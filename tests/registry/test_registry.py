"""Finding methods, with good, broken and rival plugins."""

import json
import sys

import pytest

import ftmv
import ftmv._names
from ftmv import PluginError
from ftmv.registry import converter_for, entries
from ftmv.testing import example_data
from tests.registry.installing import install, offering, python

TOOLBOXES = ["torch", "mne", "sklearn", "skops", "nibabel", "oct2py", "matlab"]
METHOD = "import ftmv\nclass ft_mv_mine(ftmv.ft_mv_naive): pass"
MINE = {"ft_mv_mine": "mine_code:ft_mv_mine"}
X, Y = example_data()


def listed(command, name):
    return next(row for row in json.loads(command("methods", "--json").out) if row["name"] == name)


def test_listing_imports_no_implementation():
    code = """
        import sys, ftmv
        from ftmv.cli import main
        assert "ft_mv_svm" in ftmv.methods()
        print({"numpy", "numba", "scipy", "ftmv.predictors"} & set(sys.modules))
    """
    assert python(code).stdout == "set()\n"


def test_no_toolbox_is_loaded_until_a_method_trains():
    code = f"""
        import sys, warnings
        warnings.simplefilter("error", UserWarning)
        import ftmv
        from ftmv.cli import main
        main(["methods"])
        from ftmv import *
        assert all(name in globals() for name in ftmv.methods())
        print("loaded", set({TOOLBOXES}) & set(sys.modules))
    """
    assert python(code).stdout.endswith("loaded set()\n")


def test_the_core_works_without_any_toolbox(tmp_path):
    code = f"""
        import os, sys, warnings
        warnings.simplefilter("error", UserWarning)
        sys.modules.update(dict.fromkeys({TOOLBOXES}))
        os.chdir({str(tmp_path)!r})
        import ftmv
        from ftmv import *
        from ftmv.cli import main
        X, Y = ftmv.testing.example_data()
        ftmv.save("data.mat", X=X, Y=Y)
        assert main(["crossvalidate", "data.mat", "--out", "stat.mat"]) == 0
        assert ftmv.load("stat.mat").stat.cv.performance() > 0.9
        main(["methods", "--json"])
    """
    rows = json.loads(python(code).stdout.splitlines()[-1])
    for row in rows:
        needs = entries()[row["name"]][0].needs
        lacks = any(each.module.partition(".")[0] in TOOLBOXES for each in needs)
        assert row["available"] != lacks, row
        assert not lacks or "pip install" in row["problem"]


def test_editors_see_every_public_name():
    bundled = {name for name, (claim, *_) in entries().items() if claim.source != "ftmv"}
    assert set(ftmv._names.__all__) == set(dir(ftmv)) - bundled
    for name in ftmv._names.__all__:
        assert getattr(ftmv._names, name) is getattr(ftmv, name)


def test_a_strangers_method_joins_and_a_broken_plugin_does_not_stop_it(tmp_path):
    targets = {"ft_mv_good": "own:Good", "ft_mv_svm": "own:Good", "ft_mv_gone": "gone:Gone"}
    install(tmp_path, "good", offering(methods=targets))
    install(tmp_path, "broken", "raise RuntimeError('no licence')")
    (tmp_path / "own.py").write_text("import ftmv\nclass Good(ftmv.ft_mv_naive): pass")
    done = python("from ftmv import *; print(ft_mv_good().name(), ft_mv_svm().name())", tmp_path)
    assert done.stdout == "Good ft_mv_svm\n"
    for expected in "no licence", "cannot replace the built-in ft_mv_svm", "ft_mv_gone":
        assert expected in done.stderr


def test_a_method_works_by_name_in_a_cfg_a_model_and_the_list(plugin, command):
    plugin(code=METHOD, methods=MINE)
    assert listed(command, "ft_mv_mine") == {
        "name": "ft_mv_mine",
        "package": "mine",
        "version": "1.0",
        "available": True,
        "problem": None,
    }
    assert "mine_code" not in sys.modules
    data = {"label": ["a", "b", "c"], "time": [*range(8)], "trial": X}
    cfg = {"method": "crossvalidate", "design": Y, "mva": "{ft_mv_standardizer ft_mv_mine}"}
    ftmv.save("stat.mat", stat=ftmv.ft_timelockstatistics(cfg, data))
    assert type(ftmv.load("stat.mat").stat.cv.mva[0].mvmethods[1]) is ftmv.ft_mv_mine


def test_two_claims_to_a_name_are_an_error_that_names_both(plugin, command):
    for package in "second", "first":
        plugin(package, methods=MINE)
    with pytest.raises(PluginError, match="both first and second"):
        _ = ftmv.ft_mv_mine
    row = listed(command, "ft_mv_mine")
    assert (row["package"], row["available"]) == ("first and second", False)


@pytest.mark.parametrize("name", ["ft_mv_svm", "ft_mv_predictor", "ft_mv_performance"])
def test_a_built_in_cannot_be_replaced(plugin, name):
    plugin("aaa", METHOD, methods={name: "aaa_code:ft_mv_mine"})
    with pytest.warns(UserWarning, match=f"aaa cannot replace the built-in {name}"):
        assert all(claim.package == "ftmv" for claim in entries().get(name, []))
    assert getattr(ftmv, name).__module__.startswith("ftmv.")


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ("def broken(:", "SyntaxError"),
        ("import sys; sys.exit('no licence')", "no licence"),
        ("def ftmv_methods(): return {}", "lacks the decorator"),
        (offering(method={}), "unknown hook 'ftmv_method'"),
        (offering(methods="1 / 0"), "ZeroDivisionError"),
        (offering(methods=["ft_mv_half"]), "must return a dict"),
        (offering(methods={"ft_mv_half": "a:b", "half": "a:b"}), "unlike 'half'"),
        (offering(methods="{'ft_mv_half': int}"), "needs an import path"),
        (offering(methods={"ft_mv_half": ("a:b", "torch")}), "needs an import path"),
        (offering(methods={"ft_mv_half": "a:b"}, metrics={"F1": "a:b"}), "lower-case"),
    ],
)
def test_a_broken_plugin_is_reported_and_skipped_whole(plugin, command, hook, message):
    plugin("broken", hook=hook)
    plugin(code=METHOD, methods=MINE)
    printed = command("methods")
    assert "plugin broken" in printed.err and message in printed.err
    assert "ft_mv_mine" in printed.out and "ft_mv_half" not in printed.out


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("raise OSError('no driver')", "from mine.*no driver"),
        ("", "has no attribute"),
        ("ft_mv_mine = len", "not a subclass of ft_mv_method"),
    ],
)
def test_a_broken_method_says_whose_it_is(plugin, code, message):
    plugin(code=code, methods=MINE)
    with pytest.raises(PluginError, match=message):
        _ = ftmv.ft_mv_mine


def test_a_missing_module_shows_in_the_list(plugin, command):
    plugin(methods={"ft_mv_mine": "misspelt:ft_mv_mine"})
    assert "misspelt is missing" in listed(command, "ft_mv_mine")["problem"]


def test_a_missing_toolbox_comes_with_its_command(plugin, command):
    needs = "Needs('json'), Needs('absent_box', install='pip install box')"
    plugin(code="import absent_box", methods=f"{{'ft_mv_mine': ('mine_code:Mine', {needs})}}")
    assert listed(command, "ft_mv_mine")["problem"] == "needs absent_box: pip install box"
    with pytest.raises(PluginError, match="ft_mv_mine needs absent_box.*pip install box"):
        _ = ftmv.ft_mv_mine


def test_a_converter_is_imported_for_its_packages_objects_only(plugin):
    from fractions import Fraction

    class Share(Fraction):
        pass

    plugin(code="def read(x): return float(x)", converters={"fractions": "mine_code:read"})
    assert [converter_for(each) for each in (X, [1], None, pytest.approx(1))] == [None] * 4
    assert "mine_code" not in sys.modules
    assert converter_for(Share(1, 2))(Share(1, 4)) == 0.25


@pytest.mark.parametrize("subclasses", [True, False])
def test_a_value_type_is_found_on_saving_and_on_loading(plugin, tmp_path, subclasses):
    from decimal import Decimal

    from tests.helpers import NearestMean

    code = f"""
        from decimal import Decimal
        import ftmv
        ftmv.register_value_type(
            "mine.decimal", Decimal, lambda x: dict(text=str(x)), lambda f: Decimal(f["text"]),
            subclasses={subclasses},
        )
    """
    plugin(code=code, value_types={"mine.decimal": ("decimal", "mine_code")})
    ftmv.save("plain.mat", model=NearestMean(power=abs))
    assert "mine_code" not in sys.modules
    ftmv.save("model.mat", model=NearestMean(power=Decimal("0.1")))
    loading = """
        import ftmv
        class Mean(ftmv.ft_mv_predictor):
            power: float = 2
        print(repr(ftmv.load("model.mat", objects={"NearestMean": Mean}).model.power))
    """
    assert python(loading, tmp_path).stdout == "Decimal('0.1')\n"
    derived = NearestMean(power=type("Money", (Decimal,), {})(3))
    if subclasses:
        ftmv.save("model.mat", model=derived)
    else:
        with pytest.raises(ftmv.InputError, match="cannot hold a Money"):
            ftmv.save("model.mat", model=derived)
