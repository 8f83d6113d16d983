"""The progress bar, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of reads done."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda reads: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (
        BarColumn(),
        "{task.completed:,.0f} reads",
        "{task.fields[rate]:,.0f} reads/s",
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None, rate=0)
        yield lambda reads: bar.update(task, completed=reads, rate=reads / (bar.tasks[0].elapsed or 1))
