"""The ConvNets beside braindecode's: the same nets, data, batches and threads, in one run.

    pip install braindecode
    python benchmarks/convnets.py [-k Deep4] [--threads 1 2]

braindecode's nets run in a bare torch loop, without the overhead of its skorch classes. They train
for fewer epochs, as the table says, and the time is scaled up. Memory is how far the resident size
of a new process rises in training, beyond its imports and data; that needs Linux.
"""

import argparse
import multiprocessing
import sys
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import MagicMock

import numpy as np
import torch
from ftmv_torch.crops import supercrops
from ftmv_torch.training import batch_sizes
from harness import CORES, fastest
from threadpoolctl import threadpool_limits

import ftmv

BATCH_SIZE = 64
CROP = {"shallow": 264, "deep": 441}


class Job(NamedTuple):
    """Training if there are `epochs`, else prediction. `validated` trials are scored each epoch."""

    title: str
    target: float
    net: str
    shape: tuple[int, int, int]
    supercrop: int
    epochs: int = 0
    peer_epochs: int = 1
    validated: int = 0
    device: str = "cpu"


JOBS = [
    Job("Shallow, the tutorial's whole fit", 10, "shallow", (40, 64, 497), 450, 30, 5, 30),
    Job("Shallow training, 22 x 1,000", 5, "shallow", (128, 22, 1000), 528, 4, 2),
    Job("Shallow training, 274 x 600", 5, "shallow", (96, 274, 600), 528, 4, 1),
    Job("Deep4 training, 64 x 1,000", 2, "deep", (96, 64, 1000), 882, 3, 1),
    Job("Shallow prediction, 64 x 497", 3, "shallow", (256, 64, 497), 497),
    Job("Deep4 prediction, 64 x 1,000", 3, "deep", (128, 64, 1000), 1000),
    Job("Shallow training, GPU", 4, "shallow", (1024, 64, 450), 450, 200, 50, device="cuda"),
]


def data(job: Job) -> tuple[Any, Any]:
    """Return noise of the size of EEG in microvolts. The time does not depend on the values."""
    count = job.shape[0] + job.validated
    X = np.random.default_rng(0).standard_normal((count, *job.shape[1:]), np.float32)
    X *= 10
    return X, np.arange(count) % 2


def ours(job: Job, X: Any, Y: Any) -> Callable[[], Any]:
    method = ftmv.ft_mv_shallownet if job.net == "shallow" else ftmv.ft_mv_deep4net
    clf = method(
        input_time_length=job.supercrop, epochs=job.epochs, monitor=False, device=job.device
    )
    count = job.shape[0]
    if not job.epochs:
        trained = clf.train(X, Y)
        return lambda: trained.predict_outs(X)
    validation = (X[count:], Y[count:]) if job.validated else None
    return lambda: clf.train(X[:count], Y[:count], validation_data=validation)


@cache
def peer_models() -> Any:
    try:
        import torchaudio  # noqa: F401
    except OSError:
        # PyPI's torchaudio does not load beside a CPU build of torch. These nets do not use it.
        for name in ("torchaudio", "torchaudio.functional", "torchaudio.transforms"):
            sys.modules[name] = MagicMock()
    import braindecode.models

    return braindecode.models


def peer_net(job: Job) -> torch.nn.Module:
    models = peer_models()
    make, head = (models.ShallowFBCSPNet, 12) if job.net == "shallow" else (models.Deep4Net, 1)
    net = make(n_chans=job.shape[1], n_outputs=2, n_times=job.supercrop, final_conv_length=head)
    net.to_dense_prediction_model()
    return net.to(job.device)


def peer(job: Job, X: Any, Y: Any) -> Callable[[], Any]:
    trials, starts = supercrops(np.full(len(X), X.shape[2]), job.supercrop, CROP[job.net])
    # Indexing this view copies out just the windows of a batch.
    windows = torch.from_numpy(X).to(job.device).unfold(2, job.supercrop, 1).transpose(1, 2)
    trials, starts, labels = (
        torch.from_numpy(each).to(job.device) for each in (trials, starts, Y[trials])
    )
    everything = torch.arange(len(trials), device=job.device)
    training, validation = (
        everything[(trials < job.shape[0]) == is_training] for is_training in (True, False)
    )

    def outputs(net: torch.nn.Module, rows: torch.Tensor) -> torch.Tensor:
        return net(windows[trials[rows], starts[rows]].contiguous()).log_softmax(1).mean(2)

    def batches(rows: torch.Tensor) -> Any:
        return rows.split(batch_sizes(len(rows), BATCH_SIZE))

    @torch.no_grad()
    def predict(net: torch.nn.Module, rows: torch.Tensor) -> Any:
        return torch.cat([outputs(net.eval(), batch) for batch in batches(rows)]).cpu()

    def train() -> Any:
        net = peer_net(job)
        optimiser = torch.optim.AdamW(net.parameters(), 0.000625, weight_decay=0)
        for _ in range(job.peer_epochs):
            net.train()
            for rows in batches(training[torch.randperm(len(training))]):
                optimiser.zero_grad()
                loss = torch.nn.functional.nll_loss(outputs(net, rows), labels[rows])
                loss.backward()
                optimiser.step()
            if job.validated:
                predict(net, training), predict(net, validation)
        return loss.item()

    if job.epochs:
        return train
    net = peer_net(job)
    return lambda: predict(net, everything)


def warm_up(side: Callable[..., Any], job: Job) -> None:
    """Import, compile and set up what a side needs, on a job too small to hold any memory."""
    tiny = job._replace(shape=(2, 2, job.shape[2]), epochs=min(job.epochs, 1), validated=0)
    side(tiny._replace(peer_epochs=1), *data(tiny))()


def seconds(side: Callable[..., Any], job: Job, threads: int) -> float:
    torch.set_num_threads(threads)
    with threadpool_limits(threads), ftmv.threads(threads):
        warm_up(side, job)
        return fastest(side(job, *data(job)), seconds=3)[0]


def megabytes(side: Callable[..., Any], job: Job, threads: int) -> float:
    """Return the rise of this process's peak resident size while it trains."""

    def status(field: str) -> float:
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024

    warnings.simplefilter("ignore")
    torch.set_num_threads(threads)
    with threadpool_limits(threads), ftmv.threads(threads):
        warm_up(side, job)
        run = side(job, *data(job))
        Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak.
        before = status("VmRSS")
        run()
    return status("VmHWM") - before


def memory_columns(job: Job, threads: int) -> str:
    if not job.epochs or job.device != "cpu" or sys.platform != "linux":
        return " | "
    sizes = []
    for side in (ours, peer):
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            sizes.append(fresh.apply(megabytes, (side, job, threads)))
    return f"{sizes[0]:.0f}, {sizes[1]:.0f} | {sizes[0] / sizes[1]:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("-k", default="", help="only rows whose title holds this text")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, CORES}))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    counts = " | ".join(f"{count} thread{'s' * (count > 1)}" for count in options.threads)
    print(
        f"| Work | Peer's epochs | ftmv (s) | braindecode (s) | Target | {counts} "
        "| Memory of each (MB) | Ratio (target 0.5) |"
    )
    print("|---" * (7 + len(options.threads)) + "|")
    for job in JOBS:
        if options.k not in job.title or (job.device == "cuda" and not torch.cuda.is_available()):
            continue
        share = job.peer_epochs / job.epochs if job.epochs else 1
        times = [(seconds(ours, job, n), seconds(peer, job, n) / share) for n in options.threads]
        ratios = " | ".join(f"{theirs / own:.1f}" for own, theirs in times)
        epochs = f"{job.peer_epochs} of {job.epochs}" if job.epochs else ""
        print(
            f"| {job.title} | {epochs} | {times[0][0]:.3g} | {times[0][1]:.3g} | {job.target} "
            f"| {ratios} | {memory_columns(job, max(options.threads))} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
