"""Open bytes as text, without ever holding the whole of a file.

UTF-8, and text with a byte-order mark, need only decode. Anything else is a guess, which charset_normalizer
makes and may refuse. It is not asked about the rest, since it takes some UTF-8 with a ✓ or a zero-width
space for Windows-1252.
"""

import codecs
import io
import math
import re
from collections.abc import Iterator
from typing import IO, TextIO

from charset_normalizer import from_bytes

from medreview.errors import MedreviewError
from medreview.tables import limits

# UTF-32 comes first, since its mark begins with that of UTF-16.
_MARKED = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}
_UTF_16 = ["utf_16_le", "utf_16_be"]
_MOST_MESS = 0.35
# Stray UTF-8, and accents saved on a Mac or in DOS, look tidy as Windows-1252: "ZoÃ«", "MŸller".
_FOREIGN_LETTER = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\xbf]{2}|[a-z][\x82\x88\x8a\x8e\x9f]")
_TELLING_BYTES = b"\xc2\xc3\xe2\x82\x88\x8a\x8e\x9f"  # Far quicker to look for than the pattern.


def open_text(stream: IO[bytes], name: str) -> TextIO:
    """A view of `stream` that decodes without error, keeps line ends as they are, and can be rewound."""
    encoding = next((encoding for encoding in _likely(stream) if _decodes(stream, encoding)), None)
    if encoding is None:
        raise MedreviewError(
            f"{name} holds binary data, or text in an unknown or mixed encoding that would be misread. "
            'Save it as UTF-8 (in Excel, "CSV UTF-8").'
        )
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding, newline="")


def _likely(stream: IO[bytes]) -> Iterator[str]:
    start = next(_pieces(stream), b"")
    if marked := [encoding for encoding, marks in _MARKED.items() if start.startswith(marks)]:
        yield marked[0]
    elif b"\0" in start[:16]:  # UTF-16 puts zero bytes among the first letters.
        # The piece may end in half of a character, which a line break never does.
        yield from _guesses(start[: start.rfind(b"\n") // 2 * 2] if stream.read(1) else start, _UTF_16)
    else:
        yield "utf-8"
        if not _has_foreign_letter(stream):
            yield from _guesses(next(piece for piece in _pieces(stream) if not piece.isascii()), ["cp1252"])


def _guesses(sample: bytes, encodings: list[str]) -> list[str]:
    readings = from_bytes(sample, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    return [reading.encoding for reading in readings if reading.chaos <= _MOST_MESS]


def _has_foreign_letter(stream: IO[bytes]) -> bool:
    before = b""
    for piece in _pieces(stream):
        joined, before = before + piece, piece[-2:]
        if any(byte in joined for byte in _TELLING_BYTES) and _FOREIGN_LETTER.search(joined):
            return True
    return False


def _decodes(stream: IO[bytes], encoding: str) -> bool:
    try:
        for _ in codecs.iterdecode(_pieces(stream), encoding):
            pass
    except UnicodeError:
        return False
    return True


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    stream.seek(0)
    return iter(lambda: stream.read(limits.PIECE), b"")
