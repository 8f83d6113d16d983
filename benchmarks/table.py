"""The rows of the report, as Markdown."""

from dataclasses import dataclass

from benchmarks.measure import Run

COLUMNS = ("Work", "Reads/s", "Seconds", "Peer", "Result", "Target", "Met", "Host GB", "GPU GB", "Stages (s)")


@dataclass(frozen=True)
class Row:
    work: str
    result: str = ""
    target: str = ""
    met: bool | None = None
    run: Run | None = None
    reads: int = 0
    peer: str = ""

    def __str__(self) -> str:
        rate = seconds = host = gpu = stages = ""
        if run := self.run:
            rate = f"{self.reads / run.seconds:,.0f}" if self.reads else ""
            seconds, host = f"{run.seconds:.1f}", f"{run.host_bytes / 1e9:.1f}"
            if run.all_seconds:
                seconds += f" (of {', '.join(f'{each:.1f}' for each in run.all_seconds)})"
            gpu = f"{run.gpu_bytes / 1e9:.1f}" if run.gpu_bytes else ""
            stages = ", ".join(f"{name} {spent:.1f}" for name, spent in run.stages.items())
        met = {None: "", True: "yes", False: "no"}[self.met]
        return _line(self.work, rate, seconds, self.peer, self.result, self.target, met, host, gpu, stages)


def against(work: str, target: float, run: Run, count: int, rates: dict[str, float]) -> Row:
    """Returns the row of a run of `count` reads, whose target is a multiple of the fastest peer's rate."""
    if not rates:
        return Row(work, target=f"{target}x", run=run, reads=count, peer="none")
    ratio = count / run.seconds / max(rates.values())
    peers = ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items())
    return Row(work, f"{ratio:.2f}x", f"{target}x", ratio >= target, run, count, peers)


def table(rows: list[Row]) -> str:
    return "\n".join([_line(*COLUMNS), "|---" * len(COLUMNS) + "|", *map(str, rows)])


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
