import pytest

from ftmv.io import load, save


@pytest.fixture(params=["-v7", "-v7.3"])
def version(request):
    return request.param


@pytest.fixture
def reloaded(tmp_path, version):
    """Save one value in each version in turn, and load it again."""

    def run(value):
        save(tmp_path / "value.mat", version, value=value)
        return load(tmp_path / "value.mat").value

    return run
