"""Keys and gateways' headers. They live in memory only, and go only to the address that they are for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from medreview.errors import MedreviewError

VARIABLE_NAME = re.compile(r"[A-Z_][A-Z0-9_]*")
_HEADER = re.compile(r"\s*([\w.-]+)\s*:\s*([ -~]*[!-~])\s*", re.ASCII)
_SET_BY_THE_CLIENT = ("host", "content-length", "content-type", "transfer-encoding")


@dataclass(frozen=True)
class Credentials:
    key: str | None = field(default=None, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    # Where the key came from, for a message that blames it.
    source: str = "the key that was given"

    def redact(self, text: str) -> str:
        """`text` with the key and the headers' values blanked out."""
        secrets = [self.key or "", *self.headers.values()]
        # The secret may be a part of its header, as in "Bearer ..." or a cookie, and be quoted alone.
        for value in self.headers.values():
            secrets += re.findall(r"[^\s;,=]{6,}", value)
        # Skip very short secrets. Some servers take any key, such as "x", and blanking that garbles the text.
        for secret in sorted((secret for secret in secrets if len(secret) > 3), key=len, reverse=True):
            text = text.replace(secret, "[key]")
        return text


def read_headers(lines: Iterable[str]) -> dict[str, str]:
    """From lines such as `Name: value`. A refusal does not repeat the line, which may hold a key."""
    headers = {}
    for line in filter(str.strip, lines):
        header = _HEADER.fullmatch(line)
        if not header:
            raise MedreviewError("Write a header as Name: value, in plain letters and on one line.")
        if header[1].lower() in _SET_BY_THE_CLIENT:
            raise MedreviewError(f"The header {header[1]} is set for each call. Leave it out.")
        headers[header[1]] = header[2]
    return headers
