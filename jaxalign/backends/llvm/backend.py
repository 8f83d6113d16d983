"""The CPU's back end."""

from dataclasses import dataclass

from jaxalign.backends.base import Sizes
from jaxalign.backends.llvm import ffi, items, lanes, work
from jaxalign.backends.work import map_marked


@dataclass(frozen=True)
class LlvmBackend:
    """Runs each kernel as one routine, which spends nothing on the items that are not wanted."""

    sizes: Sizes

    steps_are_dear = False
    map = staticmethod(items.run_kernel)
    map_marked = map_marked
    iterate = staticmethod(items.run_machine)
    sweep = staticmethod(lanes.run_lanes)
    for_each = staticmethod(work.for_each)

    def __post_init__(self) -> None:
        ffi.register()
