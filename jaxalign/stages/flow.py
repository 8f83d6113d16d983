"""The order of the stages. Each is compiled on its own, and adds its result to the batch's state.

That state is the dict `done`, in which each result stands under the name of its stage:

    "prepare"       prepare.Reads: both strands of each read, and its limits
    "seed"          seeding.Seeded: candidate diagonals, as [slots, reads]
    "extend"        Extended: alignments, as [slots, reads]
    "find mates"    mate_search.Mated: the mates found beside them (pairs only)
    "find rivals"   score.Slots: a rival for each mate of the best pair (pairs only)
    "report"        the two arrays of `alignments.Alignments`; under --split, a split.report.SplitReport

For -k, -a and best-exact, search/lists/listing.py runs further stages, and fills in what they read:

    "tiles"         tiles.Tiles, the result of "match tiles"
    "first"         the number of the first hit that "list hits" is to take
    "counts"        seeding.SeedCounts, from the result of "seed"
    "chosen"        the read of each record that "report listed" is to report, and a report.Choice
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from jax import Array

from jaxalign.backends.work import take
from jaxalign.kernels.tables import DeviceIndex
from jaxalign.stages.alt_contigs import without_needless_alts
from jaxalign.stages.context import Plan, Settings
from jaxalign.stages.extension import extend_candidates
from jaxalign.stages.mate_search import search_mates
from jaxalign.stages.packing import pack
from jaxalign.stages.prepare import prepare
from jaxalign.stages.reduce import Fragments, joined
from jaxalign.stages.report import choose_best, report
from jaxalign.stages.rivals import search_rivals
from jaxalign.stages.score import Search, Slots
from jaxalign.stages.seeding import SeedCounts, seed_reads
from jaxalign.stages.split.bridge import bridge_gaps
from jaxalign.stages.split.choice import choose_split
from jaxalign.stages.split.report import report_split
from jaxalign.stages.split.unseen import unseen_penalty
from jaxalign.stages.tiles import list_hits, match_tiles


class Inputs(NamedTuple):
    """What every stage of a batch is given, besides the results of the stages before it."""

    reference: DeviceIndex
    settings: Settings
    fragments: Fragments | None  # None for unpaired reads
    symbols: Array  # uint8 [reads, width]
    lengths: Array
    name_hashes: Array


class Stage(NamedTuple):
    """A function that is compiled as one program. `seeds` says that it searches the index, and runs no DP."""

    run: Callable[[Plan, Inputs, dict], object]  # takes the results of the stages before it, by name
    seeds: bool = False

    def own_part(self, plan: Plan) -> Plan:
        """Blanks what the stage has no use for, so that a new option recompiles few stages."""
        if self.seeds:
            return replace(
                plan, band=0, mate_band=0, narrowed=False, most_gaps=0, fits_int16=False, split=False
            )
        return replace(plan, seeds=0, tiles=0, mismatch_seeds=False)


Flow = dict[str, Stage]


class Extended(NamedTuple):
    slots: Slots
    unseen_penalty: Array  # as in `seeding.Seeded`


def search_of(inputs: Inputs, done: dict) -> Search:
    return Search(inputs.reference, inputs.settings, done["prepare"])


def _prepare(plan: Plan, inputs: Inputs, done: dict) -> object:
    return prepare(plan, inputs.settings, inputs.symbols, inputs.lengths, inputs.name_hashes)


def _seed(plan: Plan, inputs: Inputs, done: dict) -> object:
    return seed_reads(plan, *search_of(inputs, done))


def _extend(plan: Plan, inputs: Inputs, done: dict) -> object:
    search, seeded = search_of(inputs, done), done["seed"]
    slots = extend_candidates(plan, search, seeded.candidates, inputs.fragments)
    if plan.split:
        return Extended(bridge_gaps(plan, search, slots), unseen_penalty(search, seeded, slots))
    return Extended(slots, seeded.unseen_penalty)


def _find_mates(plan: Plan, inputs: Inputs, done: dict) -> object:
    assert inputs.fragments is not None
    slots, unseen = done["extend"]
    return search_mates(plan, search_of(inputs, done), slots, unseen, inputs.fragments)


def _find_rivals(plan: Plan, inputs: Inputs, done: dict) -> object:
    assert inputs.fragments is not None
    return search_rivals(plan, search_of(inputs, done), done["find mates"], inputs.fragments)


def _found_slots(inputs: Inputs, done: dict) -> Slots:
    """All alignments. They are joined only by the stage that reads them, since each copy is dear."""
    if "find rivals" not in done:
        return done["extend"].slots
    slots = joined(done["extend"].slots, done["find mates"].found, done["find rivals"])
    # A mate that lies only on an ALT contig may have led the other there too.
    return without_needless_alts(search_of(inputs, done), slots)


def _report(plan: Plan, inputs: Inputs, done: dict) -> object:
    search = search_of(inputs, done)
    choice = choose_best(plan.backend, search, _found_slots(inputs, done), inputs.fragments)
    return report(plan, search, choice, done["seed"].counts, inputs.fragments is not None)


def _report_split(plan: Plan, inputs: Inputs, done: dict) -> object:
    search = search_of(inputs, done)
    verdict = choose_split(plan, search, _found_slots(inputs, done), inputs.fragments)
    return report_split(plan, search, verdict, done["seed"].counts, inputs.fragments is not None)


def best_flow(rescue: bool, split: bool = False) -> Flow:
    """Returns the stages that find and report each read's best alignment, in order.

    `rescue` adds those that look for each mate of a pair beside the other.
    """
    flow = {"prepare": Stage(_prepare), "seed": Stage(_seed, seeds=True), "extend": Stage(_extend)}
    if rescue:
        flow["find mates"] = Stage(_find_mates)
        flow["find rivals"] = Stage(_find_rivals)
    flow["report"] = Stage(_report_split if split else _report)
    return flow


def _match_tiles(plan: Plan, inputs: Inputs, done: dict) -> object:
    return match_tiles(plan, search_of(inputs, done), _found_slots(inputs, done), inputs.fragments)


def _list_found(plan: Plan, inputs: Inputs, done: dict) -> object:
    return pack(done["prepare"].number, _found_slots(inputs, done))


def _list_hits(plan: Plan, inputs: Inputs, done: dict) -> object:
    return pack(*list_hits(plan, search_of(inputs, done), done["tiles"], done["first"]))


def _report_listed(plan: Plan, inputs: Inputs, done: dict) -> object:
    (read, choice) = done["chosen"]
    search = search_of(inputs, done)
    counts = SeedCounts(*(take(count, read) for count in done["counts"]))
    return report(
        plan, search._replace(reads=search.reads.of(read)), choice, counts, inputs.fragments is not None
    )


# After the best flow, the host runs these as often as a batch's hits require.
MATCH_TILES: Flow = {"match tiles": Stage(_match_tiles, seeds=True)}
LIST_FOUND: Flow = {"list found": Stage(_list_found)}
LIST_HITS: Flow = {"list hits": Stage(_list_hits)}
REPORT_LISTED: Flow = {"report listed": Stage(_report_listed)}
