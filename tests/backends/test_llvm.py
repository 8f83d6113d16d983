"""The CPU's compiler, on small kernels whose results Python's own integers give."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import DEVICES, compiled
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax

from jaxalign.backends.base import Machine
from jaxalign.backends.llvm import ffi

CPU = DEVICES["cpu-llvm"]
BACKEND = CPU.backend()


def wrapped(number, dtype):
    limits = np.iinfo(dtype)
    return (int(number) - limits.min) % 2**limits.bits + limits.min


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.uint32])
def test_arithmetic_wraps_and_a_shift_past_the_word_leaves_only_the_sign(dtype):
    def kernel(ops, shared, item):
        a, b, by = item
        results = a + b, a - b, a * b, -a, ~a, jnp.minimum(a, b), jnp.maximum(a, b), a << by, a >> by
        return *results, *(x.astype(dtype) for x in (a < b, ~(a >= b), a.astype(jnp.int16)))

    run, limits = compiled(CPU, lambda items: BACKEND.map(kernel, (), items, jnp.int32(16))), np.iinfo(dtype)
    number = st.integers(limits.min, limits.max) | st.sampled_from([limits.min, 0, limits.max])

    @settings(max_examples=20)
    @given(st.lists(st.tuples(number, number, st.integers(0, 40)), min_size=16, max_size=16))
    def check(rows):
        for (a, b, by), *found in zip(rows, *run(tuple(np.array(rows, dtype).T)), strict=True):
            expected = a + b, a - b, a * b, -a, ~a, min(a, b), max(a, b), a << by, a >> by
            assert found == [wrapped(x, dtype) for x in (*expected, a < b, a < b, wrapped(a, np.int16))]

    check()


@pytest.mark.parametrize("items", [48, 12, 7])
def test_runs_of_any_length_are_loaded_for_any_number_of_items(items):
    def kernel(ops, table, first):
        return [ops.load_run(table, first, count) for count in (1, 2, 3, 6, 9)]

    table, first = np.arange(100, dtype=np.int32) ** 2, np.arange(items, dtype=np.int32) * 37 % 91
    for run in compiled(CPU, lambda *arrays: BACKEND.map(kernel, *arrays))(table, first, np.int32(items)):
        assert np.array_equal(run, [table[first + k] for k in range(len(run))])


def collatz_step(state):
    number, steps = state
    return jnp.where(number & 1, 3 * number + 1, number >> 1), steps + 1


def collatz_steps(number):
    return 0 if number == 1 else 1 + collatz_steps(3 * number + 1 if number % 2 else number // 2)


def as_machine(numbers, count):
    machine = Machine(
        start=lambda ops, shared, number: (number, jnp.int32(0)),
        running=lambda state: state[0] != 1,
        step=lambda ops, shared, number, state: collatz_step(state),
    )
    return BACKEND.iterate(machine, (), numbers, count)[1]


def as_loop(numbers, count):
    def kernel(ops, shared, number):
        return lax.while_loop(lambda state: state[0] != 1, collatz_step, (number, jnp.int32(0)))[1]

    return BACKEND.map(kernel, (), numbers, count)


@pytest.mark.parametrize("function", [as_machine, as_loop])
def test_each_item_takes_its_own_number_of_steps(function):
    run, numbers = compiled(CPU, function), np.arange(1, 1025, dtype=np.int32)
    expected = [collatz_steps(number) for number in numbers.tolist()]
    for count in 0, 1, 2, 27, 129, 130, 1024:
        assert run(numbers, np.int32(count))[:count].tolist() == expected[:count]


def test_an_operation_with_no_rule_is_named():
    with pytest.raises(NotImplementedError, match="'clz'; pass --kernels xla"):
        BACKEND.map(lambda ops, shared, item: lax.clz(item), (), jnp.zeros(16, jnp.int32), jnp.int32(16))


def test_a_routine_that_cannot_be_loaded_is_an_error_and_no_crash():
    call = jax.ffi.ffi_call(ffi.TARGET, jax.ShapeDtypeStruct((), np.int32))
    with pytest.raises(jax.errors.JaxRuntimeError, match="cannot load a CPU kernel"):
        compiled(CPU, lambda: call(code="0" * 16 + "no hexadecimal digits"))()
