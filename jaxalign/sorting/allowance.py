"""How much the sorter may hold before it spills."""

from jaxalign.support.limits import MEBIBYTE, spare_memory, usable_memory

# What must stay spare: a share of the job's memory for others, and what each thread needs to write a spill.
RESERVED_SHARE = 10
RESERVED_FOR_A_THREAD = 100 * MEBIBYTE
# A spill is up to a quarter the size of what was held, and its folder may itself be in memory.
SPILL_SHARE = 4
# Asking the system holds up the pipeline. It is asked again once this share of the surplus is used, but no
# sooner than ASK_EVERY, since smaller spills would free too little.
SURPLUS_SHARE = 16
ASK_EVERY = 128 * MEBIBYTE


class Allowance:
    """Is --sort-memory. By default it is half the job's memory, and ends sooner if memory runs short."""

    def __init__(self, asked_for: int | None, threads: int) -> None:
        memory = usable_memory()
        self.most = memory // 2 if asked_for is None else asked_for
        self._watches = asked_for is None
        self._reserve = memory // RESERVED_SHARE + threads * RESERVED_FOR_A_THREAD
        self._held = 0
        self._until_asking = ASK_EVERY

    def is_short(self, held: int) -> bool:
        """Says whether the job or the machine needs back the `held` bytes."""
        self._until_asking -= max(held - self._held, 0)
        self._held = held
        if not self._watches or self._until_asking > 0:
            return False
        surplus = spare_memory() - self._reserve - held // SPILL_SHARE
        self._until_asking = max(surplus // SURPLUS_SHARE, ASK_EVERY)
        return surplus < 0
