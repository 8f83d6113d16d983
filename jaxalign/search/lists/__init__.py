"""The host's side of -k, -a and best-exact."""
