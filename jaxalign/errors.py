"""Expected failures. The command prints each as one line and exits with its code."""


class JaxalignError(Exception):
    exit_code = 1


class DataError(JaxalignError):
    """A file is missing, malformed or past a limit. The message names it, the cause and the remedy."""


class UsageError(JaxalignError):
    """The options cannot be carried out as given."""

    exit_code = 2
