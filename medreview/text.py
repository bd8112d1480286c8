"""Small pure helpers for text and seeded order."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")

_SURROGATE = re.compile("[\ud800-\udfff]")
# Any likely column name, but not a number, JSON or LaTeX. In doubled braces it is text.
_NAME = r'(?!\d+ *\})\w[^{}\n":=|\\]{0,200}?'
_PLACEHOLDER = re.compile(rf"\{{(?P<text>\{{{_NAME}\}})\}}|\{{ *(?P<name>{_NAME}) *\}}")


def storable(text: str) -> str:
    """Replace lone surrogates, which JSON can carry but UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def digest(*parts: object) -> str:
    return hashlib.blake2b("\x1f".join(map(str, parts)).encode(), digest_size=8).hexdigest()


def text_digest(text: str) -> str:
    """The same for texts that differ only in their spacing."""
    return digest(" ".join(text.split()))


def draw(*parts: object) -> float:
    """A uniform number in [0, 1) fixed by `parts`: the same on every machine and Python version."""
    return (int(digest(*parts), 16) >> 11) / 2**53


def placeholders(template: str) -> list[str]:
    return list(dict.fromkeys(match["name"] for match in _PLACEHOLDER.finditer(template) if match["name"]))


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fill `{name}` in one pass, so that braces inside a value stay text. `{{name}}` gives `{name}`."""
    return _PLACEHOLDER.sub(lambda match: match["text"] or values.get(match["name"], match[0]), template)


def aliased(by_name: Mapping[str, T], alias: Callable[[str], str]) -> list[tuple[str, T]]:
    """In the order of the aliases. That of the names would tell who is who to anyone who knows the team."""
    return [(alias(name), by_name[name]) for name in sorted(by_name, key=alias)]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def joined(phrases: list[str], word: str = "and") -> str:
    *first, last = phrases
    return f"{', '.join(first)} {word} {last}" if first else last


def listing(names: Iterable[object], most: int = 20) -> str:
    shown = [str(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
