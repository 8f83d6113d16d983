"""Sample sheets, which the command and the workflow both read."""
