"""Many two-class problems on some rows of the same trials, each method's in one compiled loop.

Problem m has the rows from `bounds[2 * m]` to `bounds[2 * m + 1]` in its first class, and those
up to `bounds[2 * m + 2]` in its second.
"""

import numpy as np

from ftmv.solvers.compile.jit import NO, Array, compiled
from ftmv.solvers.compile.short_rows import add_rows
from ftmv.solvers.compile.subsets import centred_columns, rows_at
from ftmv.solvers.linear.kernels import Kernel, apply_kernel, fit_kernel, is_linear
from ftmv.solvers.linear.lda_rows import Settings, on_rows, room_for
from ftmv.solvers.linear.margin import small_dual_path


@compiled
def kernel_machines(
    G: Array, bounds: Array, rows: Array, kernel: Kernel, signs: Array, loss: int, penalty: Array
) -> tuple[Array, Array, Array]:
    """Return a coefficient for each of `rows`, and each problem's bias and kernel parameter p1.

    G has the inner products of all trials, and `signs` is problems by the two classes.
    """
    alpha, bias, widths = np.empty(len(rows)), np.empty(len(signs)), np.empty(len(signs))
    for m in range(len(signs)):
        start, middle = bounds[2 * m], bounds[2 * m + 1]
        own = rows[start : bounds[2 * m + 2]]
        n = len(own)
        block, y = np.empty((n, n)), np.empty((1, n))
        for i in range(n):
            # The upper half, as the rows of one class serve many problems in turn.
            source = G[own[i]]
            for j in range(np.uint64(i), np.uint64(n)):
                block[i, j] = block[j, i] = source[np.uint32(own[j])]
            y[0, i] = signs[m, 0] if start + i < middle else signs[m, 1]
        widths[m] = fit_kernel(kernel, block)[0].p1
        solution = small_dual_path(block, is_linear(kernel), y, loss, penalty).solutions[0, 0]
        for i in range(n):
            alpha[start + i] = solution[i]
        bias[m] = solution[n]
    return alpha, bias, widths


@compiled
def kernel_margins(
    inner: Array,
    norms: tuple[Array, Array],
    bounds: Array,
    rows: Array,
    kernel: Kernel,
    machines: tuple[Array, ...],
) -> Array:
    """Return problems by test trials, given the training trials' products with those.

    `norms` are the squared lengths of both sets, and `machines` is from `kernel_machines`.
    """
    alpha, bias, widths = machines
    out = np.empty((len(bias), inner.shape[1]))
    for m in range(len(bias)):
        start, stop = bounds[2 * m], bounds[2 * m + 2]
        own, values = rows[start:stop], inner
        if not is_linear(kernel):
            values, lengths, own = rows_at(inner, own), np.empty(len(own)), own.copy()
            for i in range(len(own)):
                lengths[i], own[i] = norms[0][own[i]], i
            fitted = Kernel(kernel.family, kernel.normalised, widths[m], kernel.p2)
            apply_kernel(fitted, values, lengths, norms[1])
        out[m] = bias[m]
        add_rows(values, own, len(own), alpha[start:stop], out[m])
    return out


@compiled
def discriminants(
    values: Array, bounds: Array, rows: Array, settings: Settings
) -> tuple[Array, Array]:
    """Return the weights, problems by features, and the biases of the second class's log odds.

    They apply to the trials less their mean.
    """
    count, p, most = len(bounds) // 2, values.shape[1], 0
    for m in range(count):
        most = max(most, bounds[2 * m + 2] - bounds[2 * m])
    X = centred_columns(values, np.arange(p).astype(np.int32), len(values))
    room, sizes = room_for(X, len(values), p, most, NO), np.empty(2)
    weights, bias = np.empty((count, p)), np.empty(count)
    own, y = np.empty(most, np.intp), np.empty(most, np.intp)
    for m in range(count):
        start, n = bounds[2 * m], bounds[2 * m + 2] - bounds[2 * m]
        for i in range(n):
            own[i], y[i] = rows[start + i], start + i >= bounds[2 * m + 1]
        found, offsets = on_rows(X, p, own[:n], y[:n], sizes, settings, room)
        bias[m] = offsets[0]
        for j in range(p):
            weights[m, j] = found[j, 0]
    return weights, bias
