"""How much the sorter may hold before it spills."""

from jaxalign.support.limits import MEBIBYTE, spare_memory, usable_memory

# What must stay spare: a share of the job's memory for others, and what each thread needs to write a spill.
RESERVED_SHARE = 10
RESERVED_FOR_A_THREAD = 100 * MEBIBYTE
# A spill is up to a quarter the size of what was held, and its folder may itself be in memory.
SPILL_SHARE = 4
# Asking the system takes a millisecond, and smaller spills would free too little.
ASK_EVERY = 128 * MEBIBYTE


class Allowance:
    """Is --sort-memory. By default it is half the job's memory, and ends sooner if memory runs short."""

    def __init__(self, asked_for: int | None, threads: int) -> None:
        memory = usable_memory()
        self.most = memory // 2 if asked_for is None else asked_for
        self._watches = asked_for is None
        self._reserve = memory // RESERVED_SHARE + threads * RESERVED_FOR_A_THREAD
        self._steps = 0

    def is_short(self, held: int) -> bool:
        """Says whether the job or the machine needs back the `held` bytes."""
        steps_before, self._steps = self._steps, held // ASK_EVERY
        if not self._watches or self._steps <= steps_before:
            return False
        return spare_memory() < self._reserve + held // SPILL_SHARE
