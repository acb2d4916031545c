"""The life of the engine's process, seen from new Python processes that run Octave."""

import os
import subprocess
import sys
import textwrap
import time

import ftmv_matlab
import numpy as np
import psutil
import pytest
from ftmv_matlab import EngineError, ToolboxError, session

import ftmv
from ftmv import ft_mv_matlab
from ftmv.testing import check_method
from tests.helpers import blobs
from tests.plugins.matlab.matlab_fixtures import (
    AWKWARD,
    TOOLBOX,
    awkward_copy,
    engine_process,
    has_ended,
    use_engine,
)

X, Y = blobs(30, 4, nclasses=3, effect=2)
CENTROID = ft_mv_matlab(trainfun="centroid_train", testfun="centroid_test", folder=TOOLBOX)
RIDGE = ft_mv_matlab(trainfun="ridge_train", testfun="ridge_test", folder=TOOLBOX, task="regressor")
PRELUDE = f"""
import os, sys, psutil, ftmv
X, Y = [[0.0, 1], [0, 2], [5, 1], [5, 2]], [1, 1, 2, 2]
method = ftmv.ft_mv_matlab(
    trainfun="centroid_train", testfun="centroid_test", folder={str(TOOLBOX)!r}
)
def children():
    return psutil.Process().children(recursive=True)
"""

pytestmark = pytest.mark.usefixtures("octave_is_installed")


@pytest.fixture(scope="module", autouse=True)
def engine():
    yield from use_engine("octave")


def command(code):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]


def run(arguments, cwd, **variables):
    environment = os.environ | variables
    return subprocess.run(
        arguments, cwd=cwd, env=environment, capture_output=True, text=True, timeout=120
    )


@pytest.mark.parametrize(
    "method",
    [
        RIDGE,
        ft_mv_matlab(classname="NearestMean", folder=TOOLBOX),
        ft_mv_matlab(classname="Centre", folder=TOOLBOX, task="preprocessor"),
    ],
    ids=lambda method: method.task,
)
def test_the_contract_of_a_method(method):
    check_method(method)


def test_one_engine_starts_on_first_use_and_leaves_nothing_behind(tmp_path):
    home, temporary = tmp_path / AWKWARD, tmp_path / "it's temporary"
    home.mkdir()
    temporary.mkdir()
    code = """
        ftmv.methods()
        assert not children() and not {"oct2py", "matlab"} & set(sys.modules)
        environment = dict(os.environ)
        trained = method.train(X, Y)
        (engine,) = children()
        assert {name: os.environ.get(name) for name in ("TERM", "OCTAVE_EXECUTABLE")} == {
            name: environment.get(name) for name in ("TERM", "OCTAVE_EXECUTABLE")
        }
        assert engine.cwd() == os.getcwd()
        if os.fork() == 0:
            is_right = trained.predict(X).tolist() == Y and len(children()) == 1
            sys.modules["ftmv_matlab"].close()
            os._exit(not is_right)
        assert os.wait()[1] == 0
        assert method.train(X, Y).predict(X).tolist() == Y and children() == [engine]
        print(engine.pid)
    """
    done = run(command(code), home, TMPDIR=str(temporary))
    assert (done.returncode, done.stderr) == (0, "")
    assert not psutil.pid_exists(int(done.stdout))
    assert not list(home.iterdir())
    assert not list(temporary.glob("ftmv-*"))


def test_a_busy_engine_ends_when_python_is_killed(tmp_path):
    code = """
        method.trainfun, method.trainargs = "troubled_train", ["X", "Y", "trouble"]
        method.params = {"trouble": "sleep"}
        method.train(X, Y)
    """
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command(code), cwd=tmp_path, env=environment) as python:
        while not (tmp_path / "asleep").exists():
            assert python.poll() is None
            time.sleep(0.02)
        (octave,) = psutil.Process(python.pid).children()
        python.kill()
    assert has_ended(octave)
    assert not (tmp_path / "octave-workspace").exists()


def test_what_a_toolbox_started_ends_with_the_engine(tmp_path):
    (tmp_path / "starter.m").write_text(
        "function pid = starter(X, Y)\n"
        "pid = system('exec nohup sleep 100 >/dev/null 2>&1', false, 'async');\nend\n"
    )
    method = ft_mv_matlab(trainfun="starter", testfun="unused", folder=tmp_path)
    helper = psutil.Process(int(method.train(X, Y).model()[0][0].item()))
    ftmv_matlab.close()
    assert has_ended(helper)


def test_the_command_line_predicts_from_a_saved_model_only_with_trust(tmp_path):
    method = ft_mv_matlab(classname="NearestMean", folder=awkward_copy(tmp_path))
    trained = ftmv.ft_mv_analysis([ftmv.ft_mv_standardizer, method]).train(X, Y)
    ftmv.save(tmp_path / "model.mat", model=trained)
    ftmv.save(tmp_path / "data.mat", X=X)
    code = """
        from ftmv.cli import main
        assert main(["predict", "model.mat", "data.mat"]) != 0 and not children()
        main(["predict", "model.mat", "data.mat", "--trust"])
        model = ftmv.load("model.mat", trust=True)["model"]
        ftmv.save("out.mat", out=model.test(ftmv.load("data.mat")["X"]))
    """
    done = run(command(code), tmp_path)
    assert done.returncode == 0, done.stderr
    assert "--trust" in done.stderr
    labels = [line.split(",")[1] for line in done.stdout.splitlines()[1:]]
    assert labels == [str(label) for label in trained.predict(X)]
    np.testing.assert_array_equal(ftmv.load(tmp_path / "out.mat")["out"], trained.test(X))


def test_a_model_that_octave_cannot_save_works_until_its_engine_ends(tmp_path):
    trained = ft_mv_matlab(classname="Secretive", folder=TOOLBOX, task="regressor").train(X, Y)
    np.testing.assert_allclose(trained.test(X), Y.mean())
    with pytest.raises(ToolboxError, match="level of Secretive is not public.*saveobj"):
        ftmv.save(tmp_path / "model.mat", model=trained)
    ftmv_matlab.close()
    with pytest.raises(EngineError, match="was lost.*Train it again"):
        trained.test(X)


def test_a_model_stays_with_the_program_that_trained_it():
    trained = CENTROID.train(X, Y)
    standin = use_engine("standin")
    next(standin)
    try:
        with pytest.raises(EngineError, match="trained in Octave.*FTMV_MATLAB_ENGINE=octave"):
            trained.test(X)
    finally:
        next(standin, None)


def test_fieldtrips_base_classes_win_over_ours(tmp_path):
    (tmp_path / "ft_mv_predictor.m").write_text(
        "classdef ft_mv_predictor\nmethods\n"
        "function obj = ft_mv_predictor(varargin)\nerror('the other base');\nend\nend\nend\n"
    )
    ftmv_matlab.close()
    with pytest.raises(ToolboxError, match="the other base"):
        ft_mv_matlab(classname="NearestMean", folder=[TOOLBOX, tmp_path]).train(X, Y)
    ftmv_matlab.close()


@pytest.mark.parametrize(
    ("variable", "value", "error", "message"),
    [
        ("OCTAVE_EXECUTABLE", "/no/octave", EngineError, "Octave did not start.*Install GNU"),
        (session.ENGINE_VARIABLE, "scilab", ftmv.InputError, "'scilab'. Set it to matlab or"),
        (session.ENGINE_VARIABLE, "matlab", ftmv.PluginError, r"needs matlab.engine.*\[matlab\]"),
    ],
)
def test_an_engine_that_cannot_start_says_what_to_do(monkeypatch, variable, value, error, message):
    engine_process()
    ftmv_matlab.close()
    monkeypatch.setitem(sys.modules, "matlab.engine", None)
    monkeypatch.setenv(variable, value)
    with pytest.raises(error, match=message):
        CENTROID.train(X, Y)


def test_without_either_package_both_installs_are_named(monkeypatch):
    ftmv_matlab.close()
    monkeypatch.delenv(session.ENGINE_VARIABLE)
    for module in ("matlab.engine", "oct2py"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ftmv.PluginError, match=r"\[matlab\].*\[octave\]"):
        CENTROID.train(X, Y)
