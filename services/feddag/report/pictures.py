"""SVG as PNG, with the fonts that its names need."""

import contextlib
import itertools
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
    borrowed: dict[str, str | None]
    """For each character that the usual font lacks, the family that has it, if any does."""

    def can_draw(self, text: str) -> bool:
        """resvg can lose letters of a line that borrows from two fonts."""
        families = {self.borrowed[c] for c in text if c in self.borrowed}
        return None not in families and len(families) < 2


def texts_in(svg: str) -> set[str]:
    return {text.text or "" for text in ElementTree.fromstring(svg).iterfind(".//{*}text")}


def fonts_for(texts: Iterable[str]) -> Fonts:
    """A container may have no font at all, so the usual one is that which matplotlib ships."""
    import matplotlib
    from matplotlib.font_manager import findSystemFonts
    from matplotlib.ft2font import FT2Font

    own = Path(matplotlib.get_data_path(), "fonts", "ttf")
    files = [str(own / "DejaVuSans.ttf"), str(own / "DejaVuSans-Bold.ttf")]
    usual = FT2Font(files[0]).get_charmap()
    lacking = {c for text in texts for c in text if c.isprintable() and ord(c) not in usual}
    offers = []
    for path in findSystemFonts() if lacking else ():
        with contextlib.suppress(OSError, RuntimeError):  # a file that is no font
            if (font := FT2Font(path)).scalable:
                has = {c for c in lacking if font.get_char_index(ord(c))}
                offers.append(
                    (-len(has), font.style_name != "Regular", path, font.family_name, has)
                )
    borrowed: dict[str, str | None] = dict.fromkeys(lacking)
    for *_, path, family, has in sorted(offers):
        if has & lacking:
            files.append(path)
            borrowed |= dict.fromkeys(has & lacking, family)
            lacking -= has
    return Fonts(files, borrowed)


def _name_fonts(text: ElementTree.Element, fonts: Fonts) -> None:
    """Set each borrowed run apart. resvg would else shape it by the script of the line's start."""
    whole, text.text = text.text or "", ""
    for family, run in itertools.groupby(whole, fonts.borrowed.get):
        span = ElementTree.SubElement(text, text.tag.removesuffix("text") + "tspan")
        span.text = "".join(run)
        if family:
            span.set("font-family", f'"{family}"')
            span.text = f"\N{FIRST STRONG ISOLATE}{span.text}\N{POP DIRECTIONAL ISOLATE}"


def png(svg: str, fonts: Fonts) -> bytes:
    import resvg_py

    root = ElementTree.fromstring(svg)
    if fonts.borrowed:
        for text in root.findall(".//{*}text"):
            _name_fonts(text, fonts)
        svg = ElementTree.tostring(root, encoding="unicode")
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
