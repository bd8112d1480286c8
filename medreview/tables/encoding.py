"""Open bytes as text, in the encoding that charset_normalizer finds for them.

Its `best()` is the reading that looks tidiest, which is not always the right one: it takes some UTF-8 with
a ✓ or a zero-width space for Windows-1252, and some short Windows-1252 files for UTF-16. So it is asked for
every reading that decodes, and its measure of mess serves only to refuse a guess.
"""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TextIO

from charset_normalizer import CharsetMatch, from_bytes

from medreview.errors import MedreviewError

# The library tries utf_16 and utf_32 only on a file that starts with their byte-order mark.
_NARROW = ["utf_8", "utf_16", "utf_32", "cp1252"]
_WIDE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]  # These put zero bytes among the first letters.

# The encoding of a larger file is that of its start, since the library makes copies of what it gets.
_SAMPLE = 32_000_000
_MOST_MESS = 0.35
# Stray UTF-8, and accents saved on a Mac or in DOS, look tidy as Windows-1252: "ZoÃ«", "MŸller".
_FOREIGN_LETTER = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\xbf]{2}|[a-z][\x82\x88\x8a\x8e\x9f]")


@contextmanager
def open_text(stream: IO[bytes], name: str) -> Iterator[TextIO]:
    """A view of `stream` that keeps line ends as they are, and can be rewound."""
    refusal = MedreviewError(
        f"{name} holds binary data, or text in an unknown or mixed encoding that would be misread. "
        'Save it as UTF-8 (in Excel, "CSV UTF-8").'
    )
    if (encoding := _encoding_of(stream)) is None:
        raise refusal
    stream.seek(0)
    try:
        yield io.TextIOWrapper(stream, encoding, newline="")
    except UnicodeDecodeError:
        raise refusal from None


def _encoding_of(stream: IO[bytes]) -> str | None:
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    data = stream.read(min(size, _SAMPLE))
    is_wide = b"\0" in data[:16]
    if size > _SAMPLE:  # End it between two characters.
        data = data[: data.rfind(b"\n") // 4 * 4] if is_wide else data.rstrip(bytes(range(128, 256)))
    encodings = _WIDE if is_wide else _NARROW
    readings = from_bytes(data, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    # Windows-1252 comes last, because almost any bytes decode as it.
    best = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if best is None or _is_garbled(best):
        return None
    return "utf-8-sig" if best.bom and best.encoding == "utf_8" else best.encoding


def _is_garbled(reading: CharsetMatch) -> bool:
    if reading.bom or reading.encoding == "utf_8":
        return False
    if reading.encoding == "cp1252" and _FOREIGN_LETTER.search(reading.raw):
        return True
    return reading.chaos > _MOST_MESS
