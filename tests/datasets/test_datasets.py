import functools
import http.server
import threading

import numpy as np
import pytest

import ftmv
from ftmv.cli import main
from ftmv.datasets import fetch_69digits, simulate_digits


@pytest.fixture
def serve(monkeypatch):
    """Serve a folder on the loopback address; return its URL and the list of requests."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers, requests = [], []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *details):
            requests.append(self.path)

    def start(folder):
        server = http.server.HTTPServer(
            ("127.0.0.1", 0), functools.partial(Handler, directory=folder)
        )
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}/69digits.mat", requests

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_fetch_downloads_once(serve, shared, tmp_path):
    url, requests = serve(shared / "data" / "69digits")
    for _ in range(2):
        d = fetch_69digits(tmp_path, url)
        assert (d["X"].shape, d["Y"].shape, d["I"].shape, d["mask"].sum()) == (
            (100, 3092),
            (100,),
            (100, 784),
            3092,
        )
    assert len(requests) == 1


@pytest.mark.parametrize(("content", "message"), [(b"<html>", "SHA256"), (None, "404")])
def test_fetch_refuses_a_wrong_or_missing_file_and_keeps_nothing(serve, tmp_path, content, message):
    if content:
        (tmp_path / "69digits.mat").write_bytes(content)
    with pytest.raises(ftmv.FtmvError, match=message):
        fetch_69digits(tmp_path / "cache", serve(tmp_path)[0])
    assert list((tmp_path / "cache").iterdir()) == []


def test_the_simulation_is_seeded_and_its_voxels_follow_the_mask():
    d = simulate_digits()
    np.testing.assert_array_equal(d["X"], simulate_digits()["X"])
    assert not np.array_equal(d["X"], simulate_digits(seed=2)["X"])
    volumes = np.full((100, d["mask"].size), np.nan)
    volumes[:, d["mask"].ravel("F")] = d["X"] - d["X"].mean(axis=0)
    volumes = volumes.reshape(100, *d["mask"].shape, order="F")
    assert all(np.nanmean(volumes * np.roll(volumes, 1, axis)) > 0.25 for axis in (1, 2, 3))
    six = d["I"][0].reshape(28, 28, order="F")
    assert six[14:].sum() > six[:14].sum()


def test_the_demo_decodes_the_simulation_or_a_file(tmp_path, capsys):
    d = simulate_digits()
    accuracy = ftmv.ft_mv_test(mva=[ftmv.ft_mv_standardizer, ftmv.ft_mv_svm])[0]
    ftmv.save(tmp_path / "mine.mat", X=d["X"], Y=d["Y"])
    for arguments in [], [str(tmp_path / "mine.mat")]:
        assert main(["demo", *arguments]) == 0
        assert f"accuracy  {accuracy:.3f}\np-value" in capsys.readouterr().out
    assert accuracy > 0.85
    ftmv.save(tmp_path / "other.mat", data=d["X"])
    assert main(["demo", str(tmp_path / "other.mat")]) == 1
    assert "'X'" in capsys.readouterr().err
