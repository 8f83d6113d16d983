"""The host's side of the search: it feeds batches through the stages and puts the results in order."""
