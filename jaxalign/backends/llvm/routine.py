"""A routine: a function of arrays that is written in LLVM's language, and is one operation to XLA."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from llvmlite import binding as llvm

from jaxalign.backends.base import Tree
from jaxalign.backends.llvm import ffi
from jaxalign.backends.llvm.code import Buffer, Code, Value


class Routine(Code):
    """Declare its inputs and outputs, write its instructions, and then `call` it."""

    def __init__(self) -> None:
        super().__init__()
        self._inputs: list[Array] = []
        self._outputs: list[jax.ShapeDtypeStruct] = []

    def inputs(self, arrays: Tree) -> Tree:
        """Returns a `Buffer` for each array of the tree, and a `Value` for each scalar."""

        def declare(array: Array) -> Buffer | Value:
            table = Buffer(f"%in{len(self._inputs)}", np.dtype(array.dtype))
            self._inputs.append(array)
            return table if array.ndim else self.load(table, 0)

        return jax.tree.map(declare, arrays)

    def output(self, dtype: Any, *shape: int) -> Buffer:
        """Returns a new array, whose elements may be anything until they are written."""
        self._outputs.append(jax.ShapeDtypeStruct(shape, dtype))
        return Buffer(f"%out{len(self._outputs) - 1}", np.dtype(dtype))

    def results(self, scalars: Tree) -> Tree:
        """Returns outputs that hold these values."""
        outputs = jax.tree.map(lambda value: self.output(value.dtype), scalars)
        jax.tree.map(lambda output, value: self.store(output, 0, value), outputs, scalars)
        return outputs

    def call(self, wanted: Tree) -> Tree:
        """Compiles and calls the routine. Returns the array of each output in `wanted`."""
        inputs = [f"%in{number}" for number in range(len(self._inputs))]
        outputs = [f"%out{number}" for number in range(len(self._outputs))]
        parameters = ", ".join(f"ptr noalias {name}" for name in inputs + outputs)
        module = self.module(f"define internal void @body({parameters}) nounwind")
        machine_code = _compiled(module + ffi.entry_point("body", len(inputs), len(outputs)))
        arrays: Sequence[Array] = ffi.call(machine_code, self._inputs, self._outputs)
        return jax.tree.map(lambda table: arrays[outputs.index(table.name)], wanted)


@functools.cache
def _compiled(text: str) -> bytes:
    """Returns an object file for this CPU. Several stages use the same routines."""
    machine = ffi.host_machine()
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # The routines are vectors already, and unrolled as far as helps.
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)
