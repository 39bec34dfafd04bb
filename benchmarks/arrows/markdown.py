"""Lines of a Markdown table."""


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def header(*titles: str) -> str:
    return f"{row(*titles)}\n|{'---|' * len(titles)}"
