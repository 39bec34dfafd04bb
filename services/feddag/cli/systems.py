"""Which commands an operating system can run."""

from feddag.errors import InputError


def require_posix(command: str) -> None:
    """Nodes and hubs rely on signals, process groups, forks and file modes."""
    try:
        import fcntl  # noqa: F401
    except ImportError:
        raise InputError(
            f"`feddag {command}` needs Linux or macOS; on Windows, use WSL or Docker. "
            "`feddag discover` runs the same study here, in one process."
        ) from None
