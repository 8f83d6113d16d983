"""Aligns a group of small samples in one process."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from jaxalign.workflow import jobs

jobs.align_group(snakemake)
