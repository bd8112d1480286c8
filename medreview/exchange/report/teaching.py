"""The part of a report's methods that says how its improved judges were made and tested."""

from medreview.analysis.evidence import Evidence
from medreview.records import HeldOutTest, Improvement
from medreview.stats.thresholds import TESTS_BEFORE_WARNING
from medreview.store.database import Database
from medreview.text import count

_LEFT_OUT = (
    "A dialogue that taught a judge is left out of that judge's agreement and uses, and of every panel, "
    "tuned panel and corrected estimate that the judge is part of, in any run. It still counts for other "
    "judges, and for the figures that rest on clinicians alone."
)


_METHOD = (
    "In each test, the old and the new judge were rescaled linearly on the development half, so that a shift "
    "in leniency is not taken for learning. The gain is the paired fall in mean error against the clinicians "
    "on the held-out half, with an interval from a bootstrap over the dialogues of both halves. A failed "
    "call of the new judge counted as the largest possible error."
)


def paragraphs(db: Database, evidence: Evidence) -> list[str]:
    names = {judge.id: judge.name for run in evidence.runs for judge in run.judges}
    tested = [
        f"{_making(improvement, names[improvement.new_judge])} {_testing(improvement.test)}"
        for improvement in db.find(Improvement, "created")
        if improvement.test and improvement.new_judge in names
    ]
    if tested:
        return [*tested, _METHOD, _LEFT_OUT]
    return [_LEFT_OUT] if evidence.taught else []


def _making(improvement: Improvement, name: str) -> str:
    if improvement.teacher:
        how = (
            f"A teacher model, {improvement.teacher.name}, read the largest disagreements with the "
            "clinicians in the development half, and proposed guidelines."
        )
    else:
        how = "The change was made by hand."
    if improvement.examples:
        examples = f"{count(len(improvement.examples), 'scored example')} from the development half"
    else:
        examples = "no new examples"
    return (
        f"The judge {name} was made from {improvement.old_name}. A stored, seeded draw split the rated "
        f"dialogues into a development half ({len(improvement.development):,}) and a held-out half "
        f"({len(improvement.held_out):,}). {how} The judge was given {examples}."
    )


def _testing(test: HeldOutTest) -> str:
    gain = test.gain
    size = ""
    if gain.value is not None:
        interval = "" if gain.low is None else f", 95% interval {gain.low:.1%} to {gain.high:.1%}"
        size = f" (a mean gain over the dimensions of {gain.value:.1%} of the scale{interval})"
    caution = ""
    if test.number >= TESTS_BEFORE_WARNING:
        caution = " Repeated tests against one half make a gain by luck more likely."
    return (
        f"The result was “{test.result}”{size}. This was test number {test.number:,} against that "
        f"held-out half.{caution}"
    )
