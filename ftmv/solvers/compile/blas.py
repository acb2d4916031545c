"""SciPy's BLAS and LAPACK, called from compiled code.

numba's own `np.linalg` takes seconds to compile and allocates in each call. Matrices here are
float64 and row-major, and may be the top left corner of a larger one. Symmetric matrices and
Cholesky factors are held in the upper triangle, which Fortran sees as the lower.
"""

from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from ftmv.solvers.compile.jit import Array, compiled
from ftmv.solvers.compile.short_rows import dots
from ftmv.solvers.compile.tiles import complete, factorise
from ftmv.solvers.compile.vectors import LANES, filled, padded, store

# OpenBLAS takes one lock in each call. Up to this size, threads lose more by that than it saves.
_SMALL = 48
# Up to this size, `tiles` factorises two or three times as fast as LAPACK.
_IN_CACHE = 600
LOWER, PLAIN, TRANSPOSED, VECTORS = (np.uint8(ord(letter)) for letter in "LNTV")


def routine(library: str, name: str) -> Any:
    """Wrap a Fortran routine. It is linked by name, as an address could not be cached."""
    symbol = f"ftmv_{name}"
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    llvmlite.binding.add_symbol(symbol, address)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = []
        for kind, value in zip(
            signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True
        ):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            else:
                if isinstance(kind, types.Integer):
                    value = context.cast(
                        builder, value, kind, types.uint8 if kind == types.uint8 else types.int32
                    )
                pointer = cgutils.alloca_once_value(builder, value)
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, shape, symbol), pointers)

    return intrinsic(lambda context, arguments: (types.void(arguments), generate))


dgemm, dgemv, dsymv, dsyrk, dtrsm, dtrsv = (
    routine("blas", name) for name in ("dgemm", "dgemv", "dsymv", "dsyrk", "dtrsm", "dtrsv")
)
dpotrf, dpotrs, dsyevd = (routine("lapack", name) for name in ("dpotrf", "dpotrs", "dsyevd"))


@compiled
def add_row_products(A: Array, ncolumns: int, out: Array) -> None:
    """Add A Aᵀ, over the first `ncolumns` columns, to the upper triangle of `out`."""
    dsyrk((LOWER, TRANSPOSED, len(A), ncolumns, 1.0, A, A.shape[1], 1.0, out, out.shape[1]))


@compiled
def add_column_products(A: Array, nrows: int, factor: float, out: Array) -> None:
    """Add factor · AᵀA, over the first `nrows` rows, to the upper triangle of `out`."""
    width = A.shape[1]
    dsyrk((LOWER, PLAIN, width, nrows, factor, A, width, 1.0, out, out.shape[1]))


@compiled
def mirror(A: Array) -> None:
    """Copy the upper triangle to the lower, eight rows at a time."""
    n = len(A)
    for start in range(0, n, 8):
        stop = min(start + 8, n)
        for j in range(stop):
            source = A[j]
            for i in range(max(start, j + 1), stop):
                A[np.uint64(i), np.uint64(j)] = source[np.uint64(i)]


@compiled
def _is_small(A: Array, B: Array) -> bool:
    return len(A) * len(B) * max(B.shape[1], 32) <= _SMALL**3


@compiled
def inner_products(A: Array, B: Array) -> Array:
    """Return A Bᵀ, over the columns of B."""
    (n, count), out = B.shape, np.empty((len(A), len(B)))
    if not _is_small(A, B):
        dgemm((TRANSPOSED, PLAIN, n, len(A), count, 1.0, B, count, A, A.shape[1], 0.0, out, n))
        return out
    rows = np.empty(n, np.uint64)
    for j in range(n):
        rows[j] = j
    for i in range(len(A)):
        dots(B, rows, n, A[i, :count], out[i])
    return out


@compiled
def row_products(A: Array) -> Array:
    """Return A Aᵀ."""
    if _is_small(A, A):
        return inner_products(A, A)
    out = np.zeros((len(A), len(A)))
    add_row_products(A, A.shape[1], out)
    mirror(out)
    return out


@compiled
def product(A: Array, transpose_a: bool, B: Array, transpose_b: bool) -> Array:
    """Return A B, either one transposed first."""
    rows, inner = (A.shape[1], A.shape[0]) if transpose_a else (A.shape[0], A.shape[1])
    columns = B.shape[0] if transpose_b else B.shape[1]
    out = np.empty((rows, columns))
    how_a, how_b = TRANSPOSED if transpose_a else PLAIN, TRANSPOSED if transpose_b else PLAIN
    dgemm(
        (how_b, how_a, columns, rows, inner, 1.0, B, B.shape[1], A, A.shape[1], 0.0, out, columns)
    )
    return out


@compiled
def times(A: Array, x: Array, out: Array) -> None:
    """Set `out` to A x."""
    dgemv((TRANSPOSED, A.shape[1], len(A), 1.0, A, A.shape[1], x, 1, 0.0, out, 1))


@compiled
def symmetric_times(A: Array, x: Array, out: Array) -> None:
    """Set `out` to A x, for a whole symmetric A. Once it outgrows the cache, half is read."""
    if len(A) < 400:
        times(A, x, out)
    else:
        dsymv((LOWER, len(A), 1.0, A, len(A), x, 1, 0.0, out, 1))


@compiled
def transposed_times(A: Array, x: Array, out: Array) -> None:
    """Set `out` to Aᵀ x."""
    dgemv((PLAIN, A.shape[1], len(A), 1.0, A, A.shape[1], x, 1, 0.0, out, 1))


@compiled
def dot(a: Array, b: Array) -> float:
    """Return the inner product over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def cholesky(A: Array, n: int) -> bool:
    """Factorise the n-by-n corner in place. Return whether it is positive definite."""
    if n > _IN_CACHE:
        return _by_lapack(A, n)
    R = padded(n, n)
    for i in range(np.uint64(n)):
        store(R, i, np.int64(i) // LANES * LANES, filled(0.0))
        store(R, i, R.shape[1] - LANES, filled(0.0))
        for j in range(i, np.uint64(n)):
            R[i, j] = A[i, j]
    is_definite = factorise(R, n)
    for i in range(np.uint64(n)):
        for j in range(i, np.uint64(n)):
            A[i, j] = R[i, j]
    return is_definite


@compiled
def padded_cholesky(R: Array, n: int) -> bool:
    """Do what `cholesky` does for a symmetric matrix of `tiles`, which needs no copy."""
    if n <= _IN_CACHE:
        return factorise(R, n)
    complete(R, n)
    return _by_lapack(R, n)


@compiled
def _by_lapack(R: Array, n: int) -> bool:
    info = np.zeros(1, np.int32)
    dpotrf((LOWER, n, R, R.shape[1], info))
    return info[0] == 0 and abs(R[n - 1, n - 1]) < np.inf


@compiled
def solve_vector(factor: Array, n: int, x: Array) -> None:
    """Replace the first n entries of `x` by the solution, given a Cholesky factor."""
    if n > _SMALL:
        dtrsv((LOWER, PLAIN, PLAIN, n, factor, factor.shape[1], x, 1))
        dtrsv((LOWER, TRANSPOSED, PLAIN, n, factor, factor.shape[1], x, 1))
        return
    for j in range(n):
        value, row, rest = x[j] / factor[j, j], factor[j, j + 1 : n], x[j + 1 : n]
        x[j] = value
        for k in range(len(row)):
            rest[k] -= value * row[k]
    for j in range(n - 1, -1, -1):
        x[j] = (x[j] - dot(factor[j, j + 1 : n], x[j + 1 : n])) / factor[j, j]


@compiled
def solve_rows(factor: Array, B: Array) -> None:
    """Replace each row of B by its solution, given a Cholesky factor."""
    n = len(factor)
    dpotrs((LOWER, n, len(B), factor, n, B, n, np.zeros(1, np.int32)))


@compiled
def solve_lower(factor: Array, B: Array) -> None:
    """Replace each row b of B by the x with Rᵀx = b, given a Cholesky factor R."""
    n, left = len(factor), LOWER  # The same letter.
    dtrsm((left, LOWER, PLAIN, PLAIN, n, len(B), 1.0, factor, n, B, n))


@compiled
def eigen(A: Array) -> Array:
    """Return the rising eigenvalues, and replace the rows of A by the eigenvectors."""
    n = len(A)
    values, info = np.empty(n), np.zeros(1, np.int32)
    work, indices = np.empty(1 + 70 * n + 2 * n * n), np.empty(3 + 5 * n, np.int32)
    dsyevd((VECTORS, LOWER, n, A, n, values, work, len(work), indices, len(indices), info))
    if info[0] != 0:
        values[:] = np.nan
    return values
