"""Indexes a reference with the jaxalign of this checkout. meta.yaml has the contract."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from jaxalign.workflow import jobs

jobs.index(snakemake)
