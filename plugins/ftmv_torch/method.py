"""What all ConvNet methods share: their options, and training. torch is imported on first use."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

import ftmv
from ftmv import Design, InputError, Outputs, Trials, checks, ft_mv_predictor, learned, option
from ftmv_torch import trials as trial_checks
from ftmv_torch.crops import Array
from ftmv_torch.history import History
from ftmv_torch.hooks import TORCH

if TYPE_CHECKING:
    import torch

    from ftmv_torch.decoder import Decoder
    from ftmv_torch.signals import Signals

share = checks.number("a number from 0 to below 1", lambda x: 0 <= x < 1)


def _device_name(value: Any, name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(value).lower()):
        raise checks.must_be(name, "'auto', 'cpu', 'cuda' or 'cuda:N'", value)
    return str(value).lower()


class NetMethod(ft_mv_predictor):
    """Abstract: a net that classifies trials of channels x time.

    A subclass says which net, in `_design` and `_new_net`. docs/convnets.md has the options.
    """

    cropped: bool = option(default=True, check=checks.flag)
    input_time_length: int | None = option(default=None, check=checks.optional(checks.whole(1)))
    epochs: int = option(default=30, check=checks.whole(0))
    batch_size: int = option(default=64, check=checks.whole(1))
    lr: float = option(default=0.000625, check=checks.positive)
    weight_decay: float = option(default=0.0, check=share)
    scheduler: str | None = option(
        default="cosine", check=checks.optional(checks.choice("scheduler", ["cosine"]))
    )
    scale: float | None = option(default=None, check=checks.optional(checks.positive))
    numchan: int | None = option(default=None, check=checks.optional(checks.whole(1)))
    monitor: bool = option(default=True, check=checks.flag)
    warm_start: bool = option(default=False, check=checks.flag)
    device: str = option(default="auto", check=_device_name)
    init: int | None = option(default=1, check=checks.seed)

    crop_size: int = learned()
    weights: dict[str, Array] = learned()
    history: dict[str, Array] | None = learned()

    absent_classes = True
    # The deviation that `scale` gives the data, and whether the net runs on the tuned layers.
    _amplitude: ClassVar[float] = 1.0
    _tuned: ClassVar[bool] = False
    # The head has an output a class, so training that goes on keeps the classes.
    _classes_are_fixed = True
    # Learned: which classes have had trials, and whether the net scores every crop.
    _taught: Array
    _dense: bool

    @property
    def sequences(self) -> bool:
        return self._dense if self._is_trained() else self.cropped

    @property
    def online(self) -> bool:
        return self.warm_start

    def _design(self, length: int) -> int:
        """Settle what the net is, for trials of `length` or more samples. Return its crop size."""
        raise NotImplementedError

    def _new_net(self, drawn: bool) -> "torch.nn.Module":
        """Return that net. Unless they are to be `drawn`, its weights will be replaced."""
        raise NotImplementedError

    def _graphed(self) -> bool:
        """Say whether every training step runs the same kernels."""
        return True

    def _learns_exactly_online(self) -> bool:
        return False

    def _fit(self, X: Trials, Y: Design, validation_data: Any = None) -> None:
        ftmv.require(TORCH, user=self.name())
        from ftmv_torch.signals import signals_on
        from ftmv_torch.training import SCHEDULES, Recipe

        rng = np.random.default_rng(self.init)
        with self._on_device(self.device, int(rng.integers(2**63))) as device:
            trials = self._signals(X) if self.weights else self._start(X)
            self._choose_supercrop(trials)
            self._taught[Y.codes] = True
            decoder = self._decoder(device)
            sets = {"train": (signals_on(device, trials, self._gain()), Y.codes)}
            if validation_data is not None:
                trials, codes = self._validation_set(validation_data)
                sets["valid"] = signals_on(device, trials, self._gain()), codes
            rates = self.lr, self.weight_decay, SCHEDULES[self.scheduler]
            recipe = Recipe(self.epochs, self.batch_size, *rates, graphed=self._graphed())
            is_monitored = "valid" in sets or (self.monitor and not X.in_fold)
            history = History(self.verbose)
            # The first turn is that of the untrained net.
            for _ in chain([None], decoder.train(*sets["train"], recipe, rng)):
                if is_monitored:
                    history.add(
                        {n: decoder.loss_and_misclass(*sets[n], self._taught) for n in sets}
                    )
        self.history = history.columns() if is_monitored else None
        state = decoder.net.state_dict()
        self.weights = {name: np.array(value.cpu().numpy()) for name, value in state.items()}

    def _outputs(self, X: Trials) -> Outputs:
        scores = np.array([crops.mean(axis=1, dtype=float) for crops in self._crop_outputs(X)])
        taught = np.flatnonzero(self._taught)
        return Outputs.of_log_scores(scores[:, taught]).widened(taught, len(self._taught))

    def _start(self, X: Trials) -> list[Array]:
        """Size the net and the scale to the training trials, and return those."""
        if len(self.classes) < 2:
            raise InputError(f"Y has one label, but {self.name()} needs two classes or more.")
        trials = trial_checks.as_signals(X, self.name(), self.numchan)
        if self.numchan not in (None, len(trials[0])):
            raise InputError(
                f"numchan is {self.numchan}, but the trials have {len(trials[0])} channels. "
                "Leave it empty unless they are flat."
            )
        self.numchan, self._taught = len(trials[0]), np.zeros(len(self.classes), bool)
        if not self.cropped:
            trial_checks.require_equal_lengths(trials, trials[0].shape[1])
        length = min(trial.shape[1] for trial in trials)
        crop = self._design(length)
        trial_checks.require_length(trials, crop, "the net's crop size", self._shorter_crop())
        self.crop_size, self._dense = crop if self.cropped else length, self.cropped
        amplitude = trial_checks.typical_amplitude(trials)
        trial_checks.warn_of_offsets(trials, amplitude, self.name())
        self.scale = self.scale or self._amplitude / amplitude
        return trials

    def _shorter_crop(self) -> str:
        return "Give longer trials, or a net with shorter filters and pools."

    def _choose_supercrop(self, trials: list[Array]) -> None:
        asked, shortest = self.options()["input_time_length"], min(t.shape[1] for t in trials)
        if not self._dense and asked not in (None, shortest):
            raise InputError(
                f"input_time_length is {asked}, but with cropped=False the net takes whole trials "
                f"of {shortest} samples. Leave it empty."
            )
        if asked and asked < self.crop_size:
            raise InputError(
                f"input_time_length is {asked}, but the net's crop size is {self.crop_size}. "
                f"Set it to {self.crop_size} or more, or leave it empty."
            )
        self.input_time_length = length = asked or min(2 * self.crop_size, shortest)
        advice = f"Lower it to {shortest}, or leave it empty."
        trial_checks.require_length(trials, length, "input_time_length", advice)

    def _gain(self) -> float:
        if self.scale is None:
            raise InputError(f"{self.name()}'s learned scale was emptied. Set it, or train afresh.")
        return self.scale

    def _signals(self, X: Trials) -> list[Array]:
        """Return trials as arrays, if the net can take them."""
        trials = trial_checks.as_signals(X, self.name(), self.numchan)
        trial_checks.require_channels(len(trials[0]), self.numchan or 0, self.name())
        if not self._dense:
            trial_checks.require_equal_lengths(trials, self.crop_size)
        advice = "Leave it out, or train a net with a smaller crop."
        trial_checks.require_length(trials, self.crop_size, "the net's crop size", advice)
        return trials

    def _one_dataset(self, U: Any) -> Trials:
        if self._state == "new":
            raise self._not_trained("gives no output")
        X = self._read(U)
        if isinstance(X, list):
            raise InputError(f"{self.name()} got a list of {len(X)} datasets. Give each in turn.")
        X.refuse_nan(self.name())
        return X

    def _codes(self, Y: Any, ntrials: int) -> Array:
        """Return the NumPy index of each label's class."""
        design = Design.of(np.ravel(Y) if np.ndim(Y) == 2 and len(Y) == 1 else Y)
        if design.values.shape != (ntrials, 1) or not design.labelled.all():
            raise InputError(
                f"There are {ntrials} trials, but {np.sum(~np.isnan(design.values))} labels. "
                "Give one label a trial."
            )
        return design.coded_by([self.classes]).codes

    def _validation_set(self, pair: Any) -> tuple[list[Array], Array]:
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise checks.must_be("validation_data", "a pair (X, Y)", pair)
        try:
            trials = self._signals(self._one_dataset(pair[0]))
            return trials, self._codes(pair[1], len(trials))
        except InputError as error:
            raise InputError(f"In validation_data: {error}") from error

    @contextmanager
    def _on_device(self, name: str, seed: int = 0) -> Iterator["torch.device"]:
        from ftmv_torch import devices

        device = devices.find_device(name)
        with devices.borrowed(device, seed, threads_for_torch=not self._tuned):
            yield device

    def _decoder(self, device: "torch.device") -> "Decoder":
        """Return a new net with the learned weights, or with its first ones."""
        import torch

        from ftmv_torch.decoder import Decoder

        net = self._new_net(drawn=not self.weights)
        if self.weights:
            try:
                net.load_state_dict({name: torch.tensor(w) for name, w in self.weights.items()})
            except RuntimeError as error:
                raise InputError(
                    f"The weights of {self.name()} do not fit its net. Give it the net that was "
                    f"trained, or train afresh. {' '.join(str(error).split())}"
                ) from error
        supercrop = max(self.input_time_length or 2 * self.crop_size, self.crop_size)
        return Decoder(net.to(device), self.crop_size, supercrop, self._dense)

    @contextmanager
    def _at_work(self) -> Iterator[tuple["Decoder", Callable[[list[Array]], "Signals"]]]:
        """Yield the trained net, and a function that readies trials for it.

        A net from a GPU that is not here runs on what there is.
        """
        if not self._is_trained():
            raise self._not_trained("has no net")
        ftmv.require(TORCH, user=self.name())
        from ftmv_torch.devices import available
        from ftmv_torch.signals import signals_on

        with self._on_device(available(self.device)) as device:
            yield self._decoder(device), lambda trials: signals_on(device, trials, self._gain())

    def _crop_outputs(self, X: Trials) -> list[Array]:
        with self._at_work() as (decoder, on_device):
            return decoder.crop_outputs(on_device(self._signals(X)))
