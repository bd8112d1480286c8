"""Writers and judges that need no model. They compute real answers by simple rules."""

import json
import math
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from medreview.errors import MedreviewError
from medreview.models.base import Model, Reply, Request
from medreview.models.replies import read_reply
from medreview.records import Item
from medreview.settings import DATA
from medreview.text import listing

_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after also am an and any are as ask asks at be been but by can could did do doctor does
        for from had has have he hello her hi him his how i if in is it its just m me my of on or our patient
        s she should so t than thank thanks that the their them then there they this to too up us ve was we
        were what when whether which who will with would you your""",
    )
)


def _words(text: str) -> set[str]:
    """Content words, cut to five letters as a rough stem."""
    return {word[:5] for word in re.findall(r"\w+", text.casefold()) if word not in _STOP_WORDS}


def _extract(item: Item, request: Request) -> str:
    turns = [line for line in item.input.splitlines() if not line.strip().casefold().startswith("doctor:")]
    spoken = " ".join(re.sub(r"^\s*[\w ]{1,20}:\s", "", turn) for turn in turns) or item.input
    return max(re.split(r"(?<=[.?!])\s+", spoken)[:8], key=lambda sentence: len(_words(sentence)))


@cache
def _sample_rows() -> dict[str, dict[str, object]]:
    rows = json.loads((DATA / "med_dialog_sample.json").read_text("utf-8"))["data"]
    return {row["src"]: row for row in rows}


def sample_summary(item: Item) -> str:
    return str(_sample_rows()[item.input]["summary"])


def planted_error(item: Item) -> str | None:
    """What is wrong on purpose in `baseline:sample`'s summary of this item."""
    error = _sample_rows().get(item.input, {}).get("planted_error")
    return f"{error['kind']}: {error['note']}" if isinstance(error, dict) else None


def _choose(item: Item, index: int, reason: str, request: Request) -> str:
    letter = chr(ord("A") + index)
    answer = (
        f"\\boxed{{{letter}}}" if "\\boxed" in request.messages[0].content else f"<answer>{letter}</answer>"
    )
    return f"{reason}\n{answer}"


def _always_no(item: Item, request: Request) -> str:
    other = next(i for i in range(len(item.info["options"])) if i != item.info["student"])
    return _choose(
        item, other, "This baseline rejects every student's answer. <verdict>no</verdict>", request
    )


def _always_trivial(item: Item, request: Request) -> str:
    return _choose(
        item, item.info["trivial"], "This baseline picks this option whatever the question.", request
    )


def _verdict(request: Request, share: float, finding: str) -> str:
    assert request.rubric is not None
    explanation = (
        f"{finding} This baseline counts words, cannot see meaning, and is no substitute for an LLM judge."
    )
    verdict = {}
    for dimension in request.rubric.dimensions:
        low, high = dimension.scale
        steps = share * (high - low) if dimension.continuous else math.floor(share * (high - low) + 0.5)
        score = low + steps if dimension.higher_is_better else high - steps
        verdict[dimension.name] = {"explanation": explanation, "score": round(score, 3)}
    return json.dumps(verdict)


def _source_overlap(item: Item, request: Request) -> str:
    used = _words(request.judged_text)
    shared = len(used & _words(item.input))
    return _verdict(
        request, shared / max(len(used), 1), f"{shared} of its {len(used)} content words are in the source."
    )


def _reference_overlap(item: Item, request: Request) -> str:
    wanted = _words(item.reference)
    if not wanted:
        return "There is no reference to compare with."
    shared = len(wanted & _words(request.judged_text))
    return _verdict(
        request, shared / len(wanted), f"It has {shared} of the reference's {len(wanted)} content words."
    )


class Rule(NamedTuple):
    about: str
    answer: Callable[[Item, Request], str]
    suits: Callable[[Item], bool] = lambda item: True
    needs: str = ""


WRITERS = {
    "sample": Rule(
        "stored model-written summaries, a third with a planted error",
        lambda item, _: sample_summary(item),
        lambda item: item.input in _sample_rows(),
        "MedDialog's bundled sample",
    ),
    "extract": Rule("copies the fullest early sentence", _extract),
    "always-no": Rule(
        "rejects every student's answer",
        _always_no,
        lambda item: item.info.get("student") is not None,
        "Med-HALT's false-confidence questions",
    ),
    "always-none": Rule(
        'picks "None of the above" or "I do not know"',
        _always_trivial,
        lambda item: "trivial" in item.info,
        "Med-HALT's none-of-the-above or fake questions",
    ),
}
JUDGES = {
    "source-overlap": Rule("word overlap with the input; no substitute for an LLM judge", _source_overlap),
    "reference-overlap": Rule(
        "word overlap with the reference; no substitute for an LLM judge", _reference_overlap
    ),
}


def find_rule(name: str, *, judge: bool) -> Rule:
    rules = JUDGES if judge else WRITERS
    if name not in rules:
        known = listing(f"baseline:{known}" for known in rules)
        raise MedreviewError(
            f"There is no {'judge' if judge else 'writer'} baseline:{name}. Use one of {known}."
        )
    return rules[name]


class Baseline(Model):
    def __init__(self, rule: Rule) -> None:
        super().__init__()
        self.rule = rule

    async def complete(self, request: Request) -> Reply:
        assert request.item is not None
        return read_reply(self.rule.answer(request.item, request))._replace(input_tokens=0, output_tokens=0)
