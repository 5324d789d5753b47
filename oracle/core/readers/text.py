"""This module turns the bytes of a user's file into text, or into the values of its JSON."""

import json
import re
from typing import Any

from charset_normalizer import from_bytes

from oracle.core.errors import InputError

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
ENCODINGS = {"utf_8": "", "utf_16": "UTF-16", "cp1252": "cp1252"}  # in order of preference, with the name to report


def decode(name: str, data: bytes, encoding: str = "") -> tuple[str, str]:
    """Return the text, and the name of its encoding, which is blank for UTF-8. `encoding` is the user's word."""
    if encoding:
        try:
            return data.decode(encoding).encode().decode(
                "utf-8-sig"
            ), encoding  # some codecs give half a surrogate pair
        except LookupError:
            raise InputError(f"There is no encoding called {encoding!r}. Try utf-8, cp1251 or shift_jis.") from None
        except ValueError as error:
            raise InputError(f"{name} is not in {encoding} ({error}). Name another with --encoding.") from None
    # A table is no prose, so the library's score for messy text would refuse cp1252 and rank it above valid UTF-8.
    matches = from_bytes(data, cp_isolation=list(ENCODINGS), threshold=float("inf"), preemptive_behaviour=False)
    texts = {each: str(match) for match in matches for each in match.could_be_from_charset}
    for each, title in ENCODINGS.items():
        if each in texts:
            return texts[each], title
    raise InputError(f"{name} is not text in UTF-8, UTF-16 or cp1252. Name its encoding with --encoding.")


def decode_text(data: bytes) -> str:
    return decode("The file", data)[0]


def parse_json(name: str, content: str | bytes) -> Any:
    try:
        found = json.loads(content)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: this is not valid JSON ({error.msg}).") from error
    except RecursionError:
        raise InputError(f"{name} is nested too deeply to be read.") from None
    except ValueError as error:  # bytes that are not Unicode, or an integer of thousands of digits
        raise InputError(f"{name} is not valid JSON ({error}).") from error
    if not _is_storable(found):
        raise InputError(f"{name} holds a null character or half a surrogate pair, which no text does.")
    return found


def _is_storable(value: Any) -> bool:
    waiting = [value]
    while waiting:
        if isinstance(each := waiting.pop(), list | dict):
            waiting += [*each, *each.values()] if isinstance(each, dict) else each
        elif isinstance(each, str) and UNSTORABLE.search(each):
            return False
    return True
