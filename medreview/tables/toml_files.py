"""Read a task file or a judge file, and say why one is not TOML.

The parser gives only a position. What stands there often looks right, since a word processor or a web page
has put a look-alike in place of a space or a quotation mark. A line is never quoted, since it may hold a key.
"""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from medreview.errors import MedreviewError
from medreview.tables.documents import open_file
from medreview.tables.encoding import open_text

_POSITION = re.compile(r"\(at line (\d+), column (\d+)\)")
_CURLY = dict.fromkeys("“”„‟«»″＂", '"') | dict.fromkeys("‘’‚‛′", "'")
_MOST_TRIES = 20
_BARE_VALUE = re.compile(r"[^=]*=\s*")


def read_toml(path: Path) -> dict[str, Any]:
    with open_file(path) as stream, open_text(stream, path.name) as file:
        text = file.read()
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause = _cause(text, str(error)) or "Mend it."
        raise MedreviewError(f"{path.name} is not valid TOML ({error}). {cause}") from error


def _cause(text: str, error: str) -> str | None:
    lines = text.replace("\r\n", "\n").split("\n")
    position = _POSITION.search(error)
    if not position:
        # The parser reached the end, in a text that was never closed or in the file's last line.
        return _curly_quote(lines, len(lines))
    row, column = int(position[1]) - 1, int(position[2]) - 1
    before, rest = lines[row][:column], lines[row][column:]
    if cause := _look_alike(rest[:1]):
        return f"Line {row + 1} has {cause}"
    if "\\" in before and re.search("Unescaped|hex value|Escaped", error):
        return f"Line {row + 1} has a backslash between double quotes. Double it, or write / in a path."
    if "Invalid value" in error and _BARE_VALUE.fullmatch(before):
        return (
            f"Line {row + 1} has no value that can be read after its =. Put a text between straight quotes "
            '("like this"), and write true and false in small letters.'
        )
    return _curly_quote(lines, row + 1)


def _look_alike(character: str) -> str | None:
    if character.isascii():
        return None
    named = f"{unicodedata.name(character, 'character').lower()}, U+{ord(character):04X}"
    if character in _CURLY:
        return f"a curly quote ({character}). Type a straight one ({_CURLY[character]}) in its place."
    if character.isspace():
        return f"a space that only looks like an ordinary one ({named}). Type a space in its place."
    if not character.isprintable():
        return f"an invisible character ({named}). Type the line again."
    return f"{character} ({named}), which TOML allows only between quotes. Type it plainly, or quote it."


def _curly_quote(lines: list[str], end: int) -> str | None:
    """A curly quote that was meant to close a text. Those inside a text are allowed, and are not blamed."""
    last = [line.rstrip(" \t,]}")[-1:] for line in lines[:end]]
    for row in [row for row, character in enumerate(last) if character in _CURLY][-_MOST_TRIES:]:
        mended = [*lines[:row], lines[row].translate(str.maketrans(_CURLY)), *lines[row + 1 :]]
        if _how_far_it_parses("\n".join(mended)) > _how_far_it_parses("\n".join(lines)):
            return f"Line {row + 1} has {_look_alike(last[row])}"
    return None


def _how_far_it_parses(text: str) -> tuple[bool, int]:
    """Whether the parser takes the text and, if not, the line at which it stops."""
    try:
        tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        position = _POSITION.search(str(error))
        return False, int(position[1]) if position else text.count("\n") + 1
    return True, 0
