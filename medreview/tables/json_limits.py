"""Measure JSON against the limits by its punctuation, without parsing it.

Parsing a file that is just past a limit would take a minute and several GB. Only brackets and colons are
counted here, a piece at a time. No count is ever too high, so a file within the limits always passes.
"""

from collections import Counter
from collections.abc import Iterator
from typing import TextIO

import numpy as np

from medreview.tables import limits

_NOT_MARKS = bytes(set(range(256)) - set(b'"[]{}:\n'))
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


class _StrayQuote(Exception):
    """Strings cannot be told from what is around them. The parser will say where the fault is."""


def check_json_limits(text: TextIO, name: str) -> int:
    """Refuse what is surely past a limit. Returns a number of rows that the file has at least."""
    # By depth, where the outermost value has depth 1: how many objects there are, the most keys that one
    # has, and the first line that nests too deep if the rows turn out to be at that depth.
    objects, most_keys = Counter[int](), Counter[int]()
    too_deep_at: dict[int, int] = {}
    depth, line, lists, is_in_list = 0, 1, 0, False
    try:
        for marks in _marks_outside_strings(text):
            depths = depth + np.cumsum(_STEPS.take(marks), dtype=np.int32)
            # The lists that are directly inside the outermost value.
            opens, closes = (marks == ord("[")) & (depths == 2), (marks == ord("]")) & (depths == 1)
            in_list = np.logical_xor.accumulate(opens | closes) ^ is_in_list
            for level, chosen in ((1, depths == 1), (2, depths == 2), (3, (depths == 3) & in_list)):
                colons = marks[chosen].tobytes().translate(None, b"[]}\n").split(b"{")
                objects[level] += len(colons) - 1
                most_keys[level] = max(most_keys[level], max(map(len, colons)))
                if (deep := depths > level + limits.NESTING).any():
                    too_deep_at.setdefault(level, line + marks[: deep.argmax()].tobytes().count(b"\n"))
            depth, is_in_list = int(depths[-1]), bool(in_list[-1])
            line += marks.tobytes().count(b"\n")
            lists += int(np.count_nonzero(opens))
    except _StrayQuote:
        return 0
    finally:
        text.seek(0)
    if objects[1] > 1:  # JSONL: each line is a row.
        level = 1
    elif objects[1] == 0:  # A list of rows.
        level = 2
    else:  # One object, which may hold a list of rows.
        level = 3
    if level in too_deep_at:
        raise limits.too_deep(f"{name}, line {too_deep_at[level]}")
    if level == 3:
        # Of several lists, only one is read. And a lone object may be a row, with anything in its cells.
        if lists == 1:
            limits.check_shape(name, objects[3], min(most_keys[3], limits.COLUMNS))
        return 0
    limits.check_shape(name, objects[level], most_keys[level])
    return objects[level]


def _marks_outside_strings(text: TextIO) -> Iterator[np.ndarray]:
    in_string, piece = False, b""
    while more := text.read(limits.PIECE):
        piece = (b"\\" if piece.endswith(b"\\") else b"") + more.encode()
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
        marks = np.frombuffer(piece.translate(None, _NOT_MARKS), np.uint8)
        quotes = marks == ord('"')
        inside = np.logical_xor.accumulate(quotes) ^ in_string
        if (inside & (marks == ord("\n"))).any():
            raise _StrayQuote
        in_string ^= bool(np.count_nonzero(quotes) % 2)
        if len(outside := marks.compress(~(inside | quotes))):
            yield outside
    if in_string:
        raise _StrayQuote
