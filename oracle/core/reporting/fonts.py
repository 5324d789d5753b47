"""This module finds installed fonts for the characters that DejaVu Sans lacks, such as Chinese and Japanese ones.

The glyphs that a text needs are copied into one small TrueType font. A PDF cannot otherwise hold them, because
the usual CJK fonts have PostScript outlines, which neither ReportLab nor Matplotlib embeds as such.
"""

import hashlib
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

USUAL_FAMILY = "DejaVu Sans"
UNITS = 1000  # to the em
NO_FONT = (
    "No installed font has some of this report's characters. Install one, such as Noto Sans CJK, and export again."
)
UNWANTED = ("bold", "black", "light", "thin", "medium", "italic", "oblique", "serif", "mono")


@dataclass(frozen=True)
class SpareFont:
    family: str
    path: Path
    letters: frozenset[str]


def usual_font(name: str = "DejaVuSans") -> Path:
    return Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")


def lacking_in(text: str) -> frozenset[str]:
    """Return the printable characters of a text that the usual font does not have."""
    return frozenset(each for each in set(text) if each.isprintable() and ord(each) not in _usual_codes())


@lru_cache(64)
def spare_font(letters: frozenset[str]) -> SpareFont | None:
    """Return a font with as many of these letters as the installed fonts have, or None if they have none."""
    glyphs: dict[str, Any] = {}
    for path in _installed() if letters else ():
        if len(glyphs) < len(letters):
            with suppress(Exception):  # a font may be damaged, or hold only bitmaps, and each fails in its own way
                glyphs |= _glyphs(path, letters - glyphs.keys())
    if not glyphs:
        return None
    family = f"Spare{hashlib.sha256(''.join(sorted(glyphs)).encode()).hexdigest()[:12]}"
    _write(glyphs, family, file := Path(_folder().name, f"{family}.ttf"))
    font_manager.fontManager.addfont(file)
    return SpareFont(family, file, frozenset(glyphs))


def with_spare_font(figure: Figure) -> Figure:
    """Let every text of a figure fall back on a spare font, if one needs it."""
    texts = figure.findobj(Text)
    if font := spare_font(lacking_in("".join(text.get_text() for text in texts))):
        for text in texts:
            text.set_fontfamily([USUAL_FAMILY, font.family])
    return figure


@cache
def _usual_codes() -> frozenset[int]:
    return frozenset(FT2Font(str(usual_font())).get_charmap())


@cache
def _folder() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="sightjury-fonts-")


def _installed() -> list[str]:
    """List the system's fonts, with plain upright ones first. Matplotlib's own list misses those installed since."""
    paths = (path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower())
    return sorted(paths, key=lambda path: (sum(word in Path(path).name.lower() for word in UNWANTED), path))


def _glyphs(path: str, letters: frozenset[str]) -> dict[str, Any]:
    """Return the outline and the width of each of the letters that a font has."""
    from fontTools.pens.cu2quPen import Cu2QuPen
    from fontTools.pens.recordingPen import DecomposingRecordingPen
    from fontTools.pens.transformPen import TransformPen
    from fontTools.pens.ttGlyphPen import TTGlyphPen
    from fontTools.ttLib import TTFont

    face = FT2Font(path)
    if not (known := [letter for letter in letters if face.get_char_index(ord(letter))]):
        return {}
    found = {}
    with TTFont(path, fontNumber=0, lazy=True) as font:
        outlines, names, scale = font.getGlyphSet(), font.getBestCmap(), UNITS / font["head"].unitsPerEm
        for letter in known:
            outline, recorded, pen = outlines[names[ord(letter)]], DecomposingRecordingPen(outlines), TTGlyphPen(None)
            outline.draw(recorded)
            quadratic = Cu2QuPen(pen, 1, reverse_direction="glyf" not in font)
            recorded.replay(TransformPen(quadratic, (scale, 0, 0, scale, 0, 0)))
            found[letter] = pen.glyph(), round(outline.width * scale)
    return found


def _write(glyphs: dict[str, Any], family: str, path: Path) -> None:
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    names = {ord(letter): f"u{ord(letter):04X}" for letter in sorted(glyphs)}
    named = {".notdef": (TTGlyphPen(None).glyph(), UNITS)} | {name: glyphs[chr(code)] for code, name in names.items()}
    builder = FontBuilder(UNITS)
    builder.setupGlyphOrder(list(named))
    builder.setupCharacterMap(names)
    builder.setupGlyf({name: glyph for name, (glyph, _) in named.items()})
    builder.setupHorizontalMetrics({name: (width, getattr(glyph, "xMin", 0)) for name, (glyph, width) in named.items()})
    builder.setupHorizontalHeader(ascent=880, descent=-120)
    builder.setupNameTable({"familyName": family, "styleName": "Regular", "fullName": family, "psName": family})
    builder.setupOS2(fsType=0, sTypoAscender=880, sTypoDescender=-120)
    builder.setupPost()
    builder.save(path)
