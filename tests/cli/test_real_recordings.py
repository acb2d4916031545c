"""Real EEG gives the same numbers through the objects, a cfg and the command line."""

import mne
import numpy as np
import pytest

from ftmv import (
    ft_mv_crossvalidator,
    ft_mv_csp,
    ft_mv_lda,
    ft_mv_standardizer,
    ft_mv_svm,
    ft_timelockstatistics,
)
from ftmv.io import load, save


def assert_three_ways_agree(ftmv, data, cv, mva, latency):
    save("data.mat", "-v7.3", data=data)
    shared = {"design": "trialinfo:1", "groups": "trialinfo:2", "metric": "auc", "mva": mva}
    cfg = {"method": "crossvalidate", "latency": latency, **shared}
    options = " ".join(f'--{name} "{value}"' for name, value in shared.items())
    ftmv(f"crossvalidate data.mat {options} --latency {latency[0]} {latency[1]} --out stat.mat")
    for stat in (ft_timelockstatistics(cfg, data), load("stat.mat").stat):
        assert stat.performance == pytest.approx(cv.performance("auc"), abs=1e-12)
        assert stat.statistic.accuracy == cv.performance("accuracy")
        assert stat.pvalue == cv.significance("binomial")
        np.testing.assert_allclose(stat.model1.ravel("F"), cv.model[0], rtol=1e-7)


def test_muse_faces_and_houses(ftmv, shared):
    d = np.load(shared / "data" / "muse_erp" / "n170.npz")
    data = {"label": d["ch_names"], "time": d["times"], "trial": d["X"], "dimord": "rpt_chan_time"}
    data["trialinfo"] = np.column_stack([d["y"], d["run"]])
    cv = ft_mv_crossvalidator(mva=[ft_mv_standardizer(), ft_mv_svm(C=1000)])
    cv = cv.train(d["X"][:, :, 60:120], d["y"], groups=d["run"])
    assert cv.performance("auc") > 0.6
    mva = "{ft_mv_standardizer ft_mv_svm('C', 1000)}"
    assert_three_ways_agree(ftmv, data, cv, mva, d["times"][[60, 119]])


def test_imagined_hands_and_feet(ftmv, shared):
    trials, trialinfo = [], []
    for run in (6, 10, 14):
        path = shared / "data" / "eegmmidb" / "S001" / f"S001R{run:02}.edf"
        raw = mne.io.read_raw_edf(path, preload=True, verbose=False).filter(7, 30, verbose=False)
        events, _ = mne.events_from_annotations(raw, {"T1": 1, "T2": 2}, verbose=False)
        trials += [raw.get_data(start=start, stop=start + 400) for start in events[:, 0]]
        trialinfo += [[label, run] for label in events[:, 2]]
    data = {"label": raw.ch_names, "trial": trials, "trialinfo": trialinfo}
    data["time"] = [np.arange(400) / 160] * len(trials)
    labels, runs = np.transpose(trialinfo)
    csp = ft_mv_csp(numpatterns=2, outputdatatype="logpowcsp")
    cv = ft_mv_crossvalidator(mva=[csp, ft_mv_lda()])
    cv = cv.train(np.stack(trials)[:, :, 160:321], labels, groups=runs)
    assert cv.performance("accuracy") > 0.8
    mva = "{ft_mv_csp('numpatterns', 2, 'outputdatatype', 'logpowcsp') ft_mv_lda}"
    assert_three_ways_agree(ftmv, data, cv, mva, [1, 2])
