"""The order of the stages. Each is compiled on its own, and adds its results to the batch's state."""

from collections.abc import Callable
from typing import NamedTuple

from jax import Array

from jaxalign.kernels.tables import DeviceIndex
from jaxalign.stages.context import Plan, Settings
from jaxalign.stages.extension import extend_candidates
from jaxalign.stages.mate_search import search_mates
from jaxalign.stages.prepare import prepare
from jaxalign.stages.reduce import Fragments
from jaxalign.stages.report import report
from jaxalign.stages.score import Search
from jaxalign.stages.seeding import seed_reads


class Inputs(NamedTuple):
    reference: DeviceIndex
    settings: Settings
    fragments: Fragments | None  # None for unpaired reads
    symbols: Array  # uint8 [reads, width]
    lengths: Array
    name_hashes: Array


def _search(inputs: Inputs, done: dict) -> Search:
    return Search(inputs.reference, inputs.settings, done["prepare"])


def _prepare(plan: Plan, inputs: Inputs, done: dict) -> object:
    return prepare(plan, inputs.settings, inputs.symbols, inputs.lengths, inputs.name_hashes)


def _seed(plan: Plan, inputs: Inputs, done: dict) -> object:
    return seed_reads(plan, *_search(inputs, done))


def _extend(plan: Plan, inputs: Inputs, done: dict) -> object:
    return extend_candidates(plan, _search(inputs, done), done["seed"].candidates, inputs.fragments)


def _find_mates(plan: Plan, inputs: Inputs, done: dict) -> object:
    assert inputs.fragments is not None
    return search_mates(
        plan, _search(inputs, done), done["extend"], done["seed"].unseen_penalty, inputs.fragments
    )


def _report(plan: Plan, inputs: Inputs, done: dict) -> object:
    return report(plan, _search(inputs, done), done.get("find mates", done["extend"]), inputs.fragments)


def stages(paired: bool) -> dict[str, Callable[[Plan, Inputs, dict], object]]:
    """Each takes the results of those before it, by name."""
    mates = {"find mates": _find_mates} if paired else {}
    return {"prepare": _prepare, "seed": _seed, "extend": _extend, **mates, "report": _report}
