"""A few consecutive float64 as one value in registers, for compiled code only.

A loop over short rows spends most of its time setting out and finishing. With these it has no
edges: `padded` matrices are as wide as a whole number of vectors. Vectors take +, -, * and / with
each other, or with a number on the right. So they do > and >=, which give 1.0 or 0.0 in each lane.
"""

import operator
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ftmv.solvers.compile.jit import Array, compiled

_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
if _FEATURES is None:
    _FEATURES = llvmlite.binding.get_host_cpu_features().flatten()
# Four vectors then fill eight registers, which is enough to keep the multipliers busy.
LANES = 16 if "+avx512f" in _FEATURES else 8
_IR = ir.VectorType(ir.DoubleType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_FLAGS = ("reassoc", "contract", "nsz")


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("Vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _IR))


def _spread(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_IR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


def _define(function: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = values[0], _spread(context, builder, signature.args[1], values[1])
        if instruction.isalpha():
            return getattr(builder, instruction)(left, right, flags=_FLAGS)
        holds = builder.fcmp_ordered(instruction, left, right)
        return builder.select(holds, _IR([1.0] * LANES), _IR(None))

    type_callable(function)(lambda _: lambda left, right: _VECTOR if left == _VECTOR else None)
    lower_builtin(function, _VectorType, types.Any)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
_define(operator.gt, ">")
_define(operator.ge, ">=")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, *index = signature.args[:3]
    array = context.make_array(kind)(context, builder, values[0])
    at = [context.cast(builder, values[1 + a], index[a], types.intp) for a in range(2)]
    pointer = cgutils.get_item_pointer(context, builder, kind, array, at)
    return builder.bitcast(pointer, _IR.as_pointer())


def _is_matrix(kind: Any) -> bool:
    return bool(kind.dtype == types.float64 and kind.ndim == 2 and kind.layout == "C")


def _load(context: Any, A: Any, i: Any, j: Any) -> Any:
    """Return `A[i, j : j + LANES]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8, typ=_IR)

    return (_VECTOR(A, i, j), generate) if _is_matrix(A) else None


def _store(context: Any, A: Any, i: Any, j: Any, vector: Any) -> Any:
    """Set `A[i, j : j + LANES]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=8)

    return (types.void(A, i, j, vector), generate) if _is_matrix(A) else None


def _filled(context: Any, number: Any) -> Any:
    """Return a vector with this number in each lane."""
    return _VECTOR(number), lambda context, builder, _, values: _spread(
        context, builder, number, values[0]
    )


def _summed(context: Any, vector: Any) -> Any:
    """Return the sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, half = values[0], LANES // 2
        while half:
            turned = _INDICES([(lane + half) % LANES for lane in range(LANES)])
            value = builder.fadd(value, builder.shuffle_vector(value, value, turned))
            half //= 2
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float64(vector), generate


def _root(context: Any, vector: Any) -> Any:
    """Return each lane's square root."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, name = ir.FunctionType(_IR, [_IR]), f"llvm.sqrt.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return _VECTOR(vector), generate


root: Any = intrinsic(_root)
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
filled: Any = intrinsic(_filled)
summed: Any = intrinsic(_summed)


@compiled
def padded(nrows: int, ncolumns: int) -> Array:
    """Return unset memory for at least so many rows, in fours, and columns, in whole vectors."""
    height, width = (nrows + 3) // 4 * 4, (ncolumns + LANES - 1) // LANES * LANES
    memory = np.empty(height * width + 8)
    # A vector that straddles two cache lines takes twice as long to load.
    start = -np.int64(memory.ctypes.data) % 64 // 8
    return memory[start : start + height * width].reshape(height, width)
