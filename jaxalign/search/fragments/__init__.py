"""Learning each lane's fragment lengths."""
