"""The two failures that users are meant to read."""


class InputError(ValueError):
    """Bad input. The message names the file, column, row or key, and how to mend it."""


class LimitError(InputError):
    """Input past a limit on rows, columns, levels or sites."""


class RunError(RuntimeError):
    """A run that could not give a graph. The message says why."""

    def __init__(self, message: str, files: dict[str, bytes] | None = None) -> None:
        super().__init__(message)
        self.files = files or {}
        """What is worth keeping of the failed run, by file name."""


class Collapsed(RunError):
    """Training lost the edges of variables that plainly depend on each other."""


class CycleLeft(RunError):
    """Training ended on a cycle, and may not cut it."""


class Refusal(InputError):
    """A site declines under a named rule. Only `rule` may leave the site, never the message."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(f"refused under rule {rule!r}: {message}")
        self.rule = rule
