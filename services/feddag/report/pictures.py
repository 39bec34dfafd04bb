"""SVG as PNG, with the fonts that its names need."""

import math
import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

PRINT_DPI, SCREEN_DPI = 300, 96
MOST_PIXELS = 25e6
PNG_HEADER = 33  # bytes: the signature and the first chunk


@dataclass(frozen=True)
class Fonts:
    files: list[str]
    lacking: set[str]
    """The characters that no font on this machine has."""


def texts_in(svg: str) -> set[str]:
    return {text.text or "" for text in ElementTree.fromstring(svg).iterfind(".//{*}text")}


def fonts_for(texts: Iterable[str]) -> Fonts:
    """A container may have no font at all, so matplotlib's own come first."""
    import matplotlib
    from matplotlib.font_manager import findSystemFonts
    from matplotlib.ft2font import FT2Font

    own = Path(matplotlib.get_data_path(), "fonts", "ttf")
    files = [str(own / "DejaVuSans-Bold.ttf")]
    lacking = {c for text in texts for c in text if c.isprintable()}
    for path in (str(own / "DejaVuSans.ttf"), *sorted(findSystemFonts())):
        try:
            has = FT2Font(path).get_char_index
        except (OSError, RuntimeError):  # a file that is no font
            continue
        if covered := {c for c in lacking if has(ord(c))}:
            files.append(path)
            lacking -= covered
        if not lacking:
            break
    return Fonts(files, lacking)


def png(svg: str, fonts: Fonts) -> bytes:
    import resvg_py

    root = ElementTree.fromstring(svg)
    width, height = (_pixels(root.attrib[side]) for side in ("width", "height"))
    zoom = min(PRINT_DPI / SCREEN_DPI, math.sqrt(MOST_PIXELS / (width * height)))
    picture = resvg_py.svg_to_bytes(
        svg_string=svg, zoom=zoom, dpi=SCREEN_DPI, font_files=fonts.files, skip_system_fonts=True
    )
    # Journals read the resolution from this chunk, which resvg does not write.
    per_metre = round(zoom * SCREEN_DPI / 0.0254)
    chunk = b"pHYs" + struct.pack(">IIB", per_metre, per_metre, 1)
    framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return picture[:PNG_HEADER] + framed + picture[PNG_HEADER:]


def _pixels(length: str) -> float:
    return float(length.removesuffix("pt")) * (SCREEN_DPI / 72 if length.endswith("pt") else 1)
