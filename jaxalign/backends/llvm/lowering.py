"""From a JAX function of scalars to LLVM instructions, one for each of its operations.

An argument may be a vector, with a value for each of several items. Whatever depends on one is a vector too.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Literal, Primitive

from jaxalign.backends.base import Table, Tree
from jaxalign.backends.llvm.code import BOOL, Buffer, Code, Value, Variable, bits_of
from jaxalign.backends.xla import XlaOps

# Stands in a trace for a Python function that writes instructions.
_WRITTEN = Primitive("written")
_WRITTEN.multiple_results = True
_WRITTEN.def_abstract_eval(lambda *_, write, dtype, count: [jax.core.ShapedArray((), dtype)] * count)


class DivergenceError(Exception):
    """The items of a vector would go round a loop different numbers of times."""


def written(write: Callable[..., list[Value]], dtype: Any, count: int, *arguments: Array) -> list[Array]:
    """Within a traced function: the `count` scalars that `write(code, *arguments)` will give."""
    return _WRITTEN.bind(*arguments, write=write, dtype=np.dtype(dtype), count=count)


class LlvmOps(XlaOps):
    def load(self, table: Table | Array, index: Array) -> Array:
        [value] = self.load_run(table, index, 1)
        return value.astype(jnp.int32) if value.dtype == jnp.uint8 else value

    def load_in_line(self, table: Table | Array, index: Array) -> Array:
        assert not isinstance(table, Table)
        return written(Code.load_in_line, table.dtype, 1, table, index)[0]

    def load_run(self, table: Table | Array, first: Array, count: int) -> list[Array]:
        words = table.words if isinstance(table, Table) else table
        return written(partial(Code.gather, count=count), words.dtype, count, words, first)


def inline(code: Code, function: Callable, *arguments: Tree) -> Tree:
    """Writes the function's instructions, and returns its results. Leaves are `Value`s and `Buffer`s."""
    shapes = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct((1,) if isinstance(leaf, Buffer) else (), leaf.dtype), arguments
    )
    jaxpr, results = jax.make_jaxpr(lambda arguments: function(*arguments), return_shape=True)(shapes)
    return jax.tree.unflatten(jax.tree.structure(results), _lower(code, jaxpr, jax.tree.leaves(arguments)))


def _lower(code: Code, closed: Any, arguments: Sequence) -> list:
    jaxpr: Any = closed.jaxpr
    known: dict[Any, Any] = dict(zip(jaxpr.invars, arguments, strict=True))
    for variable, number in zip(jaxpr.constvars, closed.consts, strict=True):
        known[variable] = code.constant(number, variable.aval.dtype)

    def value_of(atom: Any) -> Any:
        shape: Any = atom.aval
        return code.constant(atom.val, shape.dtype) if isinstance(atom, Literal) else known[atom]

    for equation in _needed(jaxpr):
        name, operands = equation.primitive.name, list(map(value_of, equation.invars))
        if name in _COMPOUND:
            results = _COMPOUND[name](code, equation.params, operands)
        elif name in _SIMPLE:
            results = [_SIMPLE[name](code, *operands)]
        else:
            raise NotImplementedError(f"the LLVM back end has no rule for JAX's {name!r}; pass --kernels xla")
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(value_of, jaxpr.outvars))


def _needed(jaxpr: Any) -> list:
    """The equations on which the results depend."""
    used = {id(atom) for atom in jaxpr.outvars}
    needed = []
    for equation in reversed(jaxpr.eqns):
        if used.intersection(map(id, equation.outvars)):
            used.update(map(id, equation.invars))
            needed.append(equation)
    return needed[::-1]


def _loop(code: Code, goes_on: Callable[[list], Value], body: Callable[[list], list], first: list) -> list:
    """Writes a loop, and writes it again for as long as a scalar that it carries turns into a vector."""
    beginning = len(code.lines)
    carry = Variable(code, first)
    with code.forever() as end:
        condition = goes_on(carry.get())
        if condition.width > 1:
            raise DivergenceError
        code.leave_unless(condition, end)
        following = body(carry.get())
        widths = [max(old.width, new.width) for old, new in zip(first, following, strict=True)]
        if is_settled := widths == [value.width for value in first]:
            carry.set(following)
    if is_settled:
        return carry.get()
    del code.lines[beginning:]
    return _loop(code, goes_on, body, list(map(code.spread, first, widths)))


def _while(code: Code, params: dict, operands: list) -> list:
    tested, fixed = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
    return _loop(
        code,
        lambda carry: _lower(code, params["cond_jaxpr"], operands[:tested] + carry)[0],
        lambda carry: _lower(code, params["body_jaxpr"], operands[tested:fixed] + carry),
        operands[fixed:],
    )


def _scan(code: Code, params: dict, operands: list) -> list:
    """A `fori_loop` with fixed bounds is traced as a scan over nothing, all of whose results are carried."""
    fixed = len(operands) - len(params["jaxpr"].jaxpr.outvars)
    return _loop(
        code,
        lambda carry: carry[0] < params["length"],
        lambda carry: [carry[0] + 1, *_lower(code, params["jaxpr"], operands[:fixed] + carry[1:])],
        [code.constant(0), *operands[fixed:]],
    )[1:]


def _binary(instruction: str, code: Code, left: Value, right: Value) -> Value:
    return code.binary(instruction, left, right)


def _compare(relation: str, code: Code, left: Value, right: Value) -> Value:
    return code.compare(relation, left, right)


def _extreme(which: str, code: Code, left: Value, right: Value) -> Value:
    return code.intrinsic(("s" if left.dtype.kind == "i" else "u") + which, left, right)


def _shift(instruction: str, code: Code, value: Value, by: Value) -> Value:
    """As in XLA, a shift by the word's length or more leaves nothing but the sign."""
    last = bits_of(value.dtype) - 1
    fits = code.compare("le", code.convert(by, np.dtype(f"u{by.dtype.itemsize}")), last)
    if instruction == "ashr":
        return code.binary(instruction, value, code.select(fits, by, last))
    return code.select(fits, code.binary(instruction, value, by), 0)


_SIMPLE: dict[str, Callable[..., Value]] = {
    **{name: partial(_binary, name) for name in ("add", "sub", "mul", "and", "or", "xor")},
    **{name: partial(_compare, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{name: partial(_extreme, name) for name in ("min", "max")},
    "shift_left": partial(_shift, "shl"),
    "shift_right_logical": partial(_shift, "lshr"),
    "shift_right_arithmetic": partial(_shift, "ashr"),
    "neg": lambda code, value: code.binary("sub", 0, value),
    "not": lambda code, value: code.binary("xor", value, 1 if value.dtype == BOOL else -1),
    "abs": lambda code, value: code.intrinsic("smax", value, code.binary("sub", 0, value)),
    "population_count": lambda code, value: code.intrinsic("ctpop", value),
    "select_n": lambda code, condition, other, chosen: code.select(condition, chosen, other),
}
_COMPOUND: dict[str, Callable[[Code, dict, list], list]] = {
    "convert_element_type": lambda code, params, operands: [code.convert(operands[0], params["new_dtype"])],
    "jit": lambda code, params, operands: _lower(code, params["jaxpr"], operands),
    "written": lambda code, params, operands: params["write"](code, *operands),
    "while": _while,
    "scan": _scan,
}
