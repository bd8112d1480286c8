"""Which judge gets which of the keys and headers that were typed for judges whose addresses are stored.

A secret that is given once for several judges must not reach a host that it was not meant for. So it goes to
the judges that needed one before, or else to all, and is refused if that leaves its owner in doubt.
"""

from collections.abc import Mapping, Sequence

from medreview.errors import MedreviewError
from medreview.models.credentials import Credentials
from medreview.records import ModelSpec
from medreview.text import count, joined


def share_out(
    judges: Sequence[ModelSpec], keys: Sequence[str], headers: Mapping[str, str]
) -> list[Credentials]:
    """What each judge gets, in their order."""
    header_takers = _header_takers(judges) if headers else []
    return [
        Credentials(key, _headers_for(judge, judges, headers) if judge in header_takers else {})
        for judge, key in zip(judges, _key_for_each(judges, keys), strict=True)
    ]


def check_one_address(judges: Sequence[ModelSpec], remedy: str) -> None:
    if len({judge.base_url for judge in judges}) > 1:
        raise MedreviewError(f"The judges are at several addresses. {remedy}")


def _key_for_each(judges: Sequence[ModelSpec], keys: Sequence[str]) -> list[str | None]:
    """Several keys pair with the judges by position."""
    if not keys:
        return [None for _ in judges]
    if len(keys) == len(judges):
        return list(keys)
    if len(keys) > 1:
        raise MedreviewError(
            f"There are {len(keys)} keys for {count(len(judges), 'judge')}. "
            "Give one key for all, or one for each."
        )
    served = [judge for judge in judges if judge.key_typed] or _at_an_address(judges)
    names = joined([judge.name for judge in judges])
    check_one_address(served, f"Give a key for each judge, in this order: {names}.")
    return [keys[0] if judge in served else None for judge in judges]


def _header_takers(judges: Sequence[ModelSpec]) -> list[ModelSpec]:
    if had_one := [judge for judge in judges if judge.header_names]:
        return had_one
    if not (takers := _at_an_address(judges)):
        raise MedreviewError("No judge is at an address, so none takes a header. Leave it out.")
    check_one_address(takers, "It is not clear whose header that is, so leave it out.")
    return takers


def _headers_for(judge: ModelSpec, judges: Sequence[ModelSpec], headers: Mapping[str, str]) -> dict[str, str]:
    """Leave out a header that has only been sent to other addresses. It is another gateway's secret."""
    sent_here, sent_elsewhere = set[str](), set[str]()
    for other in judges:
        names = sent_here if other.base_url == judge.base_url else sent_elsewhere
        names.update(name.lower() for name in other.header_names)
    withheld = sent_elsewhere - sent_here
    return {name: value for name, value in headers.items() if name.lower() not in withheld}


def _at_an_address(judges: Sequence[ModelSpec]) -> list[ModelSpec]:
    return [judge for judge in judges if judge.base_url]
