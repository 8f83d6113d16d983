"""Makes a sample's page, metrics and summary from the metrics of its shards."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from jaxalign.workflow import jobs

jobs.report(snakemake)
