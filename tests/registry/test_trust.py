"""A file that names outside code is used only when the user says so."""

from pathlib import Path

import pytest

import ftmv
from ftmv import TrustError, load, save
from ftmv.testing import example_data
from tests.helpers import NearestMean

X, Y = example_data()
CODE = """
    from pathlib import Path
    import ftmv

    class ft_mv_outside(ftmv.ft_mv_naive):
        runs_outside_code = True

        def _test(self, X):
            Path("ran").touch()
            return super()._test(X)

    class Script:
        pass

    def revive(fields):
        ftmv.require_trust("a script")
        return Script()

    ftmv.register_value_type("mine.script", Script, lambda _: {"size": 1}, revive)
"""


@pytest.fixture(autouse=True)
def outside(plugin):
    plugin(code=CODE, methods={"ft_mv_outside": "mine_code:ft_mv_outside"})
    save("data.mat", X=X, Y=Y)


def test_a_model_needs_trust_wherever_it_holds_the_method():
    import mine_code

    class Derived(ftmv.ft_mv_outside):
        pass

    objects = {"Derived": Derived, "NearestMean": NearestMean}
    for model in [
        ftmv.ft_mv_outside().train(X, Y),
        ftmv.ft_mv_crossvalidator(mva=[ftmv.ft_mv_standardizer, ftmv.ft_mv_outside]),
        Derived(),
        NearestMean(power=ftmv.ft_mv_outside),
        NearestMean(power=mine_code.Script()),
    ]:
        save("model.mat", model=model)
        with pytest.raises(TrustError, match="model.mat holds .*trust=True.*--trust"):
            load("model.mat", objects=objects)
        assert type(load("model.mat", objects=objects, trust=True).model) is type(model)
        assert ftmv.is_trusted()


def test_a_field_that_is_read_later_keeps_the_trust_of_its_load():
    save("stat.mat", stat={"cv": ftmv.ft_mv_outside(), "performance": 0.5})
    doubted, trusted = load("stat.mat").stat, load("stat.mat", trust=True).stat
    assert doubted.performance == 0.5 and trusted.cv.name() == "ft_mv_outside"
    with pytest.raises(TrustError):
        _ = doubted.cv


def test_only_true_is_trust():
    with pytest.raises(ftmv.InputError, match="True or False"):
        load("data.mat", trust="no")


def test_what_the_user_types_needs_no_trust_but_its_model_does(command):
    command("train", "data.mat", "--mva", "ft_mv_outside", "--out", "model.mat")
    assert "--trust" in command("predict", "model.mat", "data.mat", status=1).err
    assert "--trust" in command("info", "model.mat").out
    assert "--trust" not in command("info", "model.mat", "--trust").out
    assert not Path("ran").exists()
    command("predict", "model.mat", "data.mat", "--trust")
    assert Path("ran").exists()


@pytest.mark.parametrize(
    "fields",
    [
        lambda: {"mva": "{ft_mv_standardizer ft_mv_outside}"},
        lambda: {"mva": ["ft_mv_standardizer", "ft_mv_one_against_one('mva', ft_mv_outside)"]},
        lambda: {"cv": "ft_mv_crossvalidator('mva', ft_mv_outside)"},
        lambda: {"mva": ftmv.ft_mv_outside()},
        lambda: {"mva": [ftmv.ft_mv_outside()]},
    ],
)
def test_a_saved_cfg_needs_trust(command, fields):
    save("cfg.mat", cfg={"method": "crossvalidate", "design": Y, **fields()})
    assert "--trust" in command("statistics", "cfg.mat", "data.mat", status=1).err
    assert not Path("ran").exists()
    command("statistics", "cfg.mat", "data.mat", "--trust")
    assert Path("ran").exists()
