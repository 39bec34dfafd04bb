"""A user's diagram from a file or a result folder, as keys that can travel to a hub."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from feddag.folders import read_text
from feddag.graph.export import export_graph
from feddag.graph.truth import read_pairs
from feddag.result import Result, as_graph
from feddag.spec.run import RunSpec, parse_spec


def with_diagram_file(spec: RunSpec) -> RunSpec:
    """Return `spec` with the content of its `dag-path` in place of the path."""
    return parse_spec(with_diagram_content(spec.given())) if spec.dag_path else spec


def with_diagram_content(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The same for keys that are not parsed yet. Their knowledge replaces a result's."""
    others = {name: value for name, value in keys.items() if name not in ("dag", "dag-path")}
    if not keys.get("dag-path") or keys.get("dag") is not None:
        return dict(keys)
    if keys.get("analysis") not in ("effect", "check"):  # the path may be of a result yet to come
        return others
    from feddag.graph.dagitty import is_dagitty, read_dagitty

    if (path := Path(str(keys["dag-path"]))).is_dir():
        return learned_diagram(as_graph(Result.load(path))) | others
    if is_dagitty(text := read_text(path)):
        read_dagitty(text, str(path))  # so that an error names the file
        return others | {"dag": text}
    return others | {"dag": read_pairs(path)}


def learned_diagram(result: Result) -> dict[str, Any]:
    """A result's graph as the key `dag`, with the knowledge under which it was learned."""
    # As a PAG it is known to be learned, whether or not any of its edges is open.
    text = "pag {" + export_graph(result, "dagitty").partition("{")[2]
    if any(edge.relation is None for edge in result.edges):  # 0.2.0 weighed no hidden causes
        text = text.replace('" -> "', '" @-> "')
    known = {name: result.summary.spec.get(name) for name in ("no-causes", "randomised")}
    known["tiers"] = result.summary.tiers if len(result.summary.tiers) > 1 else None
    return {name: own for name, own in known.items() if own} | {"dag": text}
