"""Adam with decoupled weight decay (Loshchilov & Hutter, 2019)."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

_BETAS, _EPSILON = (0.9, 0.999), 1e-8
# torch adds ε after correcting the bias of √v, and the original before. From this step on torch
# corrects nothing, so its count starts here, and the corrections go into the rate.
_SETTLED_STEP = 1e6


class AdamW:
    """Each update is Adam's, in torch's fused kernel, and then θ ← (1 - weight_decay) θ.

    As in the first braindecode, and unlike in torch.optim.AdamW, the decay is not multiplied by
    the learning rate. Rates are kept in tensors, so that a CUDA graph sees them change.
    """

    def __init__(
        self, parameters: Iterable[Tensor], lr: float, weight_decay: float, amsgrad: bool = False
    ) -> None:
        self.parameters = [each for each in parameters if each.requires_grad]
        self.lr, self.weight_decay, self.amsgrad = lr, weight_decay, amsgrad
        for each in self.parameters:
            # The fused kernel needs a parameter and its gradient in one layout.
            each.data = each.data.contiguous()
        device = self.parameters[0].device
        self._rate = torch.zeros((), dtype=torch.float32, device=device)
        self._kept = torch.ones_like(self._rate)
        self._counts = [
            torch.full((), _SETTLED_STEP, dtype=torch.float32, device=device)
            for _ in self.parameters
        ]
        self._means, self._squares, self._peaks = (
            [torch.zeros_like(each) for each in self.parameters if is_used]
            for is_used in (True, True, amsgrad)
        )
        self._updates = 0

    def prepare(self, factor: float) -> None:
        """Scale both rates by `factor` for the next update."""
        self._updates += 1
        of_mean, of_square = (1 - beta**self._updates for beta in _BETAS)
        self._rate.fill_(factor * self.lr * math.sqrt(of_square) / of_mean)
        self._kept.fill_(1 - factor * self.weight_decay)

    def update(self, loss: Tensor) -> None:
        """Take one step against the gradient of `loss`."""
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        with torch.no_grad():
            adam(
                self.parameters,
                [each.contiguous() for each in gradients],
                self._means,
                self._squares,
                self._peaks,
                self._counts,
                fused=True,
                capturable=loss.is_cuda,
                amsgrad=self.amsgrad,
                beta1=_BETAS[0],
                beta2=_BETAS[1],
                lr=self._rate,
                weight_decay=0.0,
                eps=_EPSILON,
                maximize=False,
            )
            if self.weight_decay:
                torch._foreach_mul_(self.parameters, self._kept)
