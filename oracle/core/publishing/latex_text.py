"""This module escapes any text so that LaTeX compiles it, with no package and under any engine."""

import re
import unicodedata

# XeLaTeX and LuaLaTeX set the character itself, and pdfLaTeX the stand-in. A paper may define the command first.
PREAMBLE = (
    "\\ifdefined\\sightjurychar\\else\n"
    '\\DeclareRobustCommand{\\sightjurychar}[2]{\\ifdefined\\Umathchar\\symbol{"#1}\\else#2\\fi}\n'
    "\\fi\n"
)
_MATHS = {
    "−": "-",
    "²": "^2",
    "³": "^3",
    "¹": "^1",
    "°": r"^\circ",
    "\u2032": "'",
    "\u2033": "''",
    "\u00b5": r"\mu",
    "≤": r"\leq",
    "≥": r"\geq",
    "≠": r"\neq",
    "≈": r"\approx",
    "∼": r"\sim",
    "±": r"\pm",
    "×": r"\times",
    "÷": r"\div",
    "·": r"\cdot",
    "•": r"\bullet",
    "∞": r"\infty",
    "→": r"\rightarrow",
    "←": r"\leftarrow",
    **{
        letter: "\\" + (str.capitalize if letter.isupper() else str.lower)(name.replace("LAMDA", "LAMBDA"))
        for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
        for name in unicodedata.name(letter).split()[-1:]
    },
}
SPECIAL = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break, LaTeX would take these two for the break's options.
    "[": "{[}",
    "*": "{*}",
    "–": "--",
    "—": "---",
    "“": "``",
    "”": "''",
    "‘": "`",
    "’": "'",
    "…": r"\dots{}",
    "\u00a0": "~",
    **{mark: f"${maths}$" for mark, maths in _MATHS.items()},
}
# Every engine sets these letters as they are. Other accents need a font encoding that a paper may not load.
KNOWN_LETTERS = re.compile("[ -~ßæÆœŒøØłŁı¡¿§©£]|[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
LAST_KNOWN = "\u017e"


def escape(text: str, *, only_stand_ins: bool = False) -> str:
    plain = unicodedata.normalize("NFC", re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text))
    return "".join(
        _escaped(letter, only_stand_ins) + ("{}" if _joins(plain[at : at + 2]) else "")
        for at, letter in enumerate(plain)
    )


def _escaped(letter: str, only_stand_ins: bool) -> str:
    if letter in SPECIAL:
        return SPECIAL[letter]
    if letter <= LAST_KNOWN and KNOWN_LETTERS.fullmatch(unicodedata.normalize("NFD", letter)):
        return letter
    plain = "".join(each for each in unicodedata.normalize("NFKD", letter) if not unicodedata.combining(each))
    stand_in = escape(plain) if plain.isascii() else f"[U+{ord(letter):04X}]"
    return f"{{{stand_in}}}" if only_stand_ins else f"\\sightjurychar{{{ord(letter):X}}}{{{stand_in}}}"


def _joins(pair: str) -> bool:
    """Tell whether TeX would join two characters into a ligature."""
    return pair in ("--", "!`", "?`")
