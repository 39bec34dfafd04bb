"""The two failures that users are meant to read."""


class InputError(ValueError):
    """Bad input. The message names the file, column, row or key, and how to mend it."""


class RunError(RuntimeError):
    """A run that could not give a graph. The message says why."""
