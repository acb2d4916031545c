"""The accuracy of ft_mv_lda and of scikit-learn's shrinkage LDA, on each real recording.

Each run or subject is left out in turn. Where a recording has several subjects who are decoded
apart, its line is their mean.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import mne
import nibabel
import numpy as np
import pandas as pd
import scipy.io
import scipy.signal
import scipy.stats
from harness import Figure, shared
from inputs import digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import ftmv

Problems = list[tuple[Any, Any, Any]]


def haxby(series: str, mask: str, classes: Any = None) -> Problems:
    """Detrended and z-scored within each run, without rest."""
    table = pd.read_csv(shared("haxby2001", "labels.tsv"), sep="\t")
    volumes, inside = (nibabel.load(shared("haxby2001", f"{n}.nii.gz")) for n in (series, mask))
    runs = np.split(volumes.get_fdata()[inside.get_fdata() > 0].T, 12)
    X = np.vstack([scipy.stats.zscore(scipy.signal.detrend(run, axis=0)) for run in runs])
    kept = (table.label.isin(classes) if classes else table.label != "rest").to_numpy()
    return [(X[kept], table.label.to_numpy(str)[kept], table.run.to_numpy()[kept])]


def fingers() -> Problems:
    data = scipy.io.loadmat(shared("finger7T", "data_recipe_finger7T.mat"), squeeze_me=True)
    return list(zip(data["Y"], data["condVec"], data["partVec"], strict=True))


def muse(task: str) -> Problems:
    """Every fourth sample of the trials under 100 microvolts."""
    data = np.load(shared("muse_erp", f"{task}.npz"))
    kept = np.ptp(data["X"], axis=2).max(axis=1) < 100
    return [(data["X"][kept, :, ::4], data["y"][kept], data["run"][kept])]


def attention() -> Problems:
    """Five points from 0.36 to 0.52 s, less the baseline, in four successive parts."""
    data = np.load(shared("eeglab_sample", "epochs.npz"))
    X = data["X"] - data["X"][..., :64].mean(axis=2, keepdims=True)
    return [(X[..., 110:135:5], data["y"], np.arange(80) // 20)]


def alcoholism() -> Problems:
    """Log power in five bands."""
    data = np.load(shared("uci_alcoholism", "epochs.npz"))
    hertz, power = scipy.signal.welch(data["X"], 256, nperseg=128)
    bands = [(low <= hertz) & (hertz < high) for low, high in pairwise([1, 4, 8, 13, 30, 45])]
    X = np.log(np.hstack([power[..., band].mean(axis=2) for band in bands]) + 1e-6)
    return [(X, data["y"], data["subject"])]


def movements(subject: int) -> tuple[Any, Any, Any]:
    """Log power from 7 to 30 Hz, 1 to 2 s after the cue."""
    parts = []
    for run in (5, 9, 13, 6, 10, 14):
        path = shared("eegmmidb", f"S00{subject}", f"S00{subject}R{run:02}.edf")
        raw = mne.io.read_raw_edf(path, preload=True).filter(7, 30)
        epochs = mne.Epochs(raw, event_id=["T1", "T2"], tmin=1, tmax=2, baseline=None, preload=True)
        power = np.log(epochs.get_data().var(axis=2))
        parts.append((power, epochs.events[:, 2], np.full(len(epochs), run)))
    X, Y, runs = map(np.concatenate, zip(*parts, strict=True))
    return X, Y, runs


def accuracies(X: Any, Y: Any, groups: Any) -> tuple[float, float]:
    X = X.reshape(len(X), -1).astype(float)
    ours = ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_lda(), nfolds=np.inf).train(X, Y, groups)
    peer = LinearDiscriminantAnalysis("lsqr", shrinkage="auto")
    predicted = cross_val_predict(peer, X, Y, groups=groups, cv=LeaveOneGroupOut())
    return ours.performance(), float(np.mean(predicted == Y))


def table() -> list[dict[str, str]]:
    mne.set_log_level("error")
    two = ["face", "house"]
    recordings = {
        "haxby2001, slice, 8 classes": haxby("bold_slice", "mask_slice"),
        "haxby2001, slice, 2 classes": haxby("bold_slice", "mask_slice", two),
        "haxby2001, 25 mm, 8 classes": haxby("bold_25mm", "mask_25mm_brain"),
        "haxby2001, 25 mm, 2 classes": haxby("bold_25mm", "mask_25mm_brain", two),
        "finger7T": fingers(),
        "69digits": [(*digits(), np.arange(100) % 5)],
        "muse_erp, N170": muse("n170"),
        "muse_erp, P300": muse("p300"),
        "eeglab_sample": attention(),
        "uci_alcoholism": alcoholism(),
        "eegmmidb": [movements(subject) for subject in range(1, 6)],
    }
    scores = {
        name: np.mean([accuracies(*each) for each in problems], axis=0)
        for name, problems in recordings.items()
    }
    scores["Mean"] = np.mean(list(scores.values()), axis=0)
    return [
        {"Data": name, "ftmv": f"{ours:.3f}", "scikit-learn": f"{theirs:.3f}"}
        for name, (ours, theirs) in scores.items()
    ]


def rows() -> Iterator[Figure]:
    yield Figure("accuracy", "Accuracy of LDA on real data", table)
