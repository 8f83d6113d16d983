"""What lets jaxalign stand in for Bowtie2's three programs."""
