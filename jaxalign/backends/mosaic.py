"""Scalar programs on CUDA threads, through Pallas's Mosaic GPU lowering.

Under lane semantics a Pallas scalar is one register in each thread. A kernel that starts from its
thread's number is therefore a SIMT program whose loads and loops may diverge, provided that it has
no barrier. The few instructions that Pallas has no name for are written in its inline MLIR.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.mosaic import gpu as mgpu
from jax.experimental.mosaic.gpu import utils as mgpu_utils
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, llvm, math

THREADS = 128
WARP = 32
_SCALAR = plgpu.Layout.WG_SPLAT(())
# From JAX 0.12 a reference is taken as written to, unless it says otherwise.
_READ_ONLY: dict[str, Any] = {"write": False} if hasattr(plgpu.RefType, "write") else {}
_READ = plgpu.RefType(**_READ_ONLY)


def _integer(bits: int) -> ir.Type:
    return ir.IntegerType.get_signless(bits)


def _inline(emit: Callable, result_types: Sequence[Any], *arguments: Any, ref: Any = _READ) -> list[Array]:
    """Call `emit` on the MLIR values of scalars, and on pointers for arrays."""
    kinds = tuple(_SCALAR if argument.ndim == 0 else ref for argument in arguments)
    results = [plgpu.ShapeDtypeStruct((), kind, layout=_SCALAR) for kind in result_types]

    @plgpu.inline_mgpu(arg_types=kinds, return_type=results)
    def call(_: Any, *values: Any) -> list:
        raw = (
            value.registers.item() if kind is _SCALAR else mgpu_utils.memref_ptr(value)
            for value, kind in zip(values, kinds, strict=True)
        )
        return [
            mgpu.FragmentedArray.splat(value, (), is_signed=kind == jnp.int32)
            for value, kind in zip(emit(*raw), result_types, strict=True)
        ]

    return call(*arguments)


def _address(pointer: ir.Value, index: ir.Value, element: ir.Type) -> ir.Value:
    return mgpu_utils.getelementptr(pointer, [arith.extui(_integer(64), index)], element)


def load(table: Any, index: Array) -> Array:
    bits = 8 * table.dtype.itemsize

    def emit(pointer: ir.Value, index: ir.Value) -> list:
        value = llvm.load(_integer(bits), _address(pointer, index, _integer(bits)))
        return [value if bits == 32 else arith.extui(_integer(32), value)]

    return _inline(emit, [table.dtype if bits == 32 else jnp.int32], table, index)[0]


def load_row(table: Any, row: Array, width: int) -> list[Array]:
    def emit(pointer: ir.Value, row: ir.Value) -> list:
        vector = ir.VectorType.get((width,), _integer(32))
        words = llvm.load(vector, _address(pointer, row, vector), alignment=4 * width)
        return [llvm.extractelement(words, mgpu.c(k, _integer(32))) for k in range(width)]

    return _inline(emit, [table.dtype] * width, table, row)


def store(array: Any, index: Array, value: Array) -> None:
    """A byte array takes the low byte."""
    bits = 8 * array.dtype.itemsize

    def emit(pointer: ir.Value, index: ir.Value, value: ir.Value) -> list:
        element = _integer(bits)
        llvm.store(value if bits == 32 else arith.trunci(element, value), _address(pointer, index, element))
        return []

    _inline(emit, [], array, index, value, ref=plgpu.RefType())


def popcount(word: Array) -> Array:
    return _inline(lambda word: [math.ctpop(word)], [jnp.int32], word)[0]


def shuffle(value: Array, lane: Array) -> Array:
    """The value that the given lane of this warp holds. All 32 must call it together."""

    def emit(*operands: ir.Value) -> list:
        code = "shfl.sync.idx.b32 $0, $1, $2, 31, 0xffffffff;"
        return [llvm.inline_asm(_integer(32), list(operands), code, "=r,r,r", has_side_effects=True)]

    return _inline(emit, [value.dtype], value, lane)[0]


def launch(
    body: Callable,
    threads: int,
    wanted: Array,
    inputs: Sequence[Array],
    outputs: Sequence[jax.ShapeDtypeStruct],
) -> list[Array]:
    """Run `body(thread, inputs, outputs)` in each block that holds one of the first `wanted` threads."""
    if threads % THREADS:
        raise ValueError(f"{threads} threads do not fill blocks of {THREADS}")

    def kernel(wanted: Any, *refs: Any) -> None:
        first = lax.axis_index("block").astype(jnp.int32) * THREADS
        (thread,) = _inline(lambda: [mgpu_utils.thread_idx()], [jnp.int32])
        pl.when(first < load(wanted, jnp.int32(0)))(
            lambda: body(first + thread, refs[: len(inputs)], refs[len(inputs) :])
        )

    parameters = plgpu.CompilerParams(
        lowering_semantics=plgpu.LoweringSemantics.Lane, unsafe_no_auto_barriers=True
    )
    call = plgpu.kernel(
        kernel,
        out_type=list(outputs),
        grid=(threads // THREADS,),
        grid_names=("block",),
        compiler_params=parameters,
    )
    return call(wanted.reshape(1), *inputs)
