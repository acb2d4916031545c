"""Cropped decoding of hands against feet from EEG, after braindecode's tutorial of that name.

    python examples/cropped_decoding.py                    # MNE downloads subject 22
    python examples/cropped_decoding.py FOLDER --subject 1   # FOLDER/S001/S001R05.edf, ...

It needs torch, MNE and matplotlib. The data are PhysioNet's EEG Motor Movement/Imagery Dataset
(Schalk et al., 2004; Goldberger et al., 2000).

A net that sees 264 samples at a time, a crop, is trained on every crop of every trial. That gives
it far more examples than whole trials would, and a prediction at each moment of a trial.
Neighbouring crops share most of their work, so they are run together, as a supercrop.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np

from ftmv import ft_mv_shallownet

# Both fists or both feet, moved in runs 5, 9 and 13, and imagined in the others.
RUNS = [5, 6, 9, 10, 13, 14]


def read_recording(folder: Path | None, subject: int) -> mne.io.BaseRaw:
    """Return the subject's runs, joined."""
    if folder is None:
        paths = mne.datasets.eegbci.load_data(subject, RUNS)
    else:
        paths = [folder / f"S{subject:03}" / f"S{subject:03}R{run:02}.edf" for run in RUNS]
    return mne.concatenate_raws([mne.io.read_raw_edf(path, preload=True) for path in paths])


def cut_trials(raw: mne.io.BaseRaw) -> tuple[np.ndarray, np.ndarray]:
    """Return trials x channels x time from 1 to 4.1 s after each cue, in volts, and the labels."""
    events, _ = mne.events_from_annotations(raw, {"T1": 1, "T2": 2})
    epochs = mne.Epochs(raw, events, tmin=1, tmax=4.1, baseline=None, picks="eeg", preload=True)
    return epochs.get_data(), np.where(epochs.events[:, 2] == 1, "hands", "feet")


def decode(raw: mne.io.BaseRaw, title: str, epochs: int, axes: np.ndarray) -> None:
    """Train on 40 trials, validate on the next 30, and test on the rest."""
    X, Y = cut_trials(raw)
    print(f"\n{title}: {len(X)} trials of {X.shape[1]} channels x {X.shape[2]} samples")

    # Apart from the supercrop and the log, these are the defaults.
    clf = ft_mv_shallownet(
        final_conv_length=12,
        input_time_length=450,
        epochs=epochs,
        batch_size=64,
        lr=0.000625,
        weight_decay=0,
        scheduler="cosine",
        verbose=True,
    )
    clf = clf.train(X[:40], Y[:40], validation_data=(X[40:70], Y[40:70]))
    print(clf.epochs_df.tail())

    U, truth = X[70:], Y[70:]
    print("Test trials:", clf.evaluate(U, truth))
    print("Their labels:", clf.predict_classes(U))
    print(f"The first three's log-probabilities of {clf.classes}:\n{clf.predict_outs(U)[:3]}")
    crops = clf.predict_outs(U, individual_crops=True)
    print(f"A trial has {crops[0].shape[1]} crops of {clf.crop_size} samples.")
    clf.plot_accuracy(U, truth, ax=axes[0]).set_title(f"{title}: all test trials")
    clf.plot_probabilities(U, trial=1, ax=axes[1]).set_title(f"First test trial ({truth[0]})")

    # The same net slides over a recording without trials: here the last minute.
    rate = raw.info["sfreq"]
    outputs = clf.predict_continuous(raw.get_data("eeg", start=raw.n_times - int(60 * rate)))
    axes[2].plot(np.arange(outputs.shape[1]) / rate, np.exp(outputs[1]))
    axes[2].set(title="The last minute", xlabel="Time (s)", ylabel=f"P({clf.classes[1]})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="holds S001, S002, ...")
    parser.add_argument("--subject", type=int, help="by default 22, or 1 with a folder")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--figure", type=Path, help="save the figure here, and do not show it")
    options = parser.parse_args()
    mne.set_log_level("WARNING")

    raw = read_recording(options.folder, options.subject or (1 if options.folder else 22))
    figure, axes = plt.subplots(2, 3, figsize=(13, 6), layout="constrained")
    decode(raw, "Unfiltered", options.epochs, axes[0])
    # Forty trials are too few to learn which frequencies matter, so it helps to say so.
    decode(raw.filter(7, 30), "7 to 30 Hz", options.epochs, axes[1])
    if options.figure:
        figure.savefig(options.figure)
    else:
        plt.show()


if __name__ == "__main__":
    main()
