"""What became of the reads: counts and histograms, their JSON and HTML forms, and advice."""
