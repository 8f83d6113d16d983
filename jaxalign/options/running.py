"""The options that say what the work runs on."""

from dataclasses import dataclass

from jaxalign.options.declare import check_limits, number, switch, value
from jaxalign.support.limits import usable_cores


@dataclass(frozen=True, kw_only=True)
class Common:
    """running"""

    threads: int = number(
        usable_cores(), "-p --threads", "host threads [the cores that the job may use]", least=1
    )
    quiet: bool = switch(False, "--quiet", "print nothing but errors, and a fall back to slower kernels")
    debug: bool = switch(False, "--debug", "show the traceback of an error")

    def __post_init__(self) -> None:
        check_limits(self)


@dataclass(frozen=True, kw_only=True)
class Running(Common):
    """running"""

    device: str = value("auto", "--device NAME", "auto (a GPU if there is one), cpu, gpu, gpu:0,1 or gpu:all")
    kernels: str | None = value(
        None,
        "--kernels pallas|llvm|xla",
        "run the search as Pallas GPU kernels, LLVM CPU kernels or plain XLA [the fastest for the device]",
        choices=("pallas", "llvm", "xla"),
    )
    batch_size: int | None = number(None, "--batch-size", "reads in a batch [to suit the device]", least=1)
    time: bool = switch(False, "-t --time", "print the time spent in each stage")
    debug_read: str | None = value(None, "--debug-read NAME", "print this read's way through the search")
