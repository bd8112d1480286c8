"""Turn a typed value into the text of a cell, and keep that text from running as a formula."""

import base64
import datetime
import json
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from medreview.tables import limits
from medreview.text import storable

_json_scalar = json.JSONEncoder(ensure_ascii=False).encode
# Text that a spreadsheet would run, after any apostrophes. Text that already starts with one thus gets
# another from `guard`, and `unguard` gives back the original.
_FORMULA = re.compile(r"'*(?!-\d+(\.\d+)?\Z)([\t\r]|\s*[-=+@－＝＋＠])")


class Numeral(str):
    """A JSON number as it was spelled, so that `1.50` and long ids lose nothing."""


def cell_text(value: Any) -> str:
    """What a user would type for `value`. Raises RecursionError past the nesting limit."""
    match value:
        case str():
            return storable(str.__str__(value))
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case float():
            return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
        case int():
            return str(value)
        case list() | tuple() | Mapping():
            return storable(json_text(value))
    return _rare_text(value)


def json_text(value: Any, depth: int = 0) -> str:
    """Like `json.dumps`, but it keeps numerals and takes any value. What is not finite becomes null."""
    if depth > limits.NESTING:
        raise RecursionError
    match value:
        case Numeral():
            return value
        case float():
            return repr(float(value)) if math.isfinite(value) else "null"
        case str() | int() | None:
            return _json_scalar(value)
        case list() | tuple():
            return "[" + ", ".join([json_text(part, depth + 1) for part in value]) + "]"
        case Mapping():
            pairs = [f"{_json_scalar(str(key))}: {json_text(part, depth + 1)}" for key, part in value.items()]
            return "{" + ", ".join(pairs) + "}"
    return json_text(value.tolist() if hasattr(value, "tolist") else _rare_text(value), depth)


def _rare_text(value: Any) -> str:
    match value:
        case datetime.date() | datetime.time():
            return value.isoformat()
        case Decimal():
            return format(value, "f")
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return base64.b64encode(value).decode()
    # NumPy's arrays and scalars have `tolist`.
    return cell_text(value.tolist() if hasattr(value, "tolist") else str(value))


def guard(text: str) -> str:
    """Put an apostrophe before CSV text that a spreadsheet would run. `unguard` takes it off again."""
    return "'" + text if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
