"""Judges' evidence: all of one judge's, and the part of a run's page that has it from other runs.

That part takes whole analyses of other runs, so the page holds only its place, and asks for it once shown.
"""

from dataclasses import dataclass

from medreview.analysis.inheritance import InheritedJudge
from medreview.analysis.track_record import Showing, TrackRecord
from medreview.api import audits, findings
from medreview.api.access import Caller
from medreview.audits.design import SHORT_SIZE
from medreview.presentation import track_record as present
from medreview.presentation.track_record import ShowingTable, Verdicts
from medreview.ui.views.base import Fields, Query, ViewReply, action, show, url, view
from medreview.ui.views.pieces import Button


@dataclass(frozen=True)
class JudgeEvidence:
    """What the macro `evidence` of track_record.html draws."""

    finding: str
    tables: list[ShowingTable]


@dataclass(frozen=True)
class InheritedEvidence:
    name: str
    recheck: Verdicts | None
    tables: list[ShowingTable]


def judge_evidence(record: TrackRecord) -> JudgeEvidence:
    return JudgeEvidence(present.in_brief(record), _tables(record.showings))


def inherited_address(caller: Caller, run: str) -> str | None:
    """Where a page gets the run's evidence from other runs. None if there can be none."""
    return url("inherited", id=run) if findings.may_inherit(caller, run) else None


@view("inherited")
def inherited(caller: Caller, query: Query) -> ViewReply:
    inheritance = findings.inheritance(caller, query.get("id", ""))
    judges, button = inheritance.judges, None
    if judges and inheritance.wants_short_audit:
        button = Button(f"Rate about {SHORT_SIZE} in a short audit", "short_audit", {"id": inheritance.run})
    return show(
        "inherited",
        "Evidence from other outputs",
        judges=list(map(_inherited_evidence, judges)),
        short_audit=button,
        how_to_read=present.HOW_TO_READ if any(judge.rechecks for judge in judges) else None,
        tuning=present.tuning_table(inheritance.tuning, judges) if inheritance.tuning else None,
    )


@action
def short_audit(caller: Caller, fields: Fields) -> ViewReply:
    return ViewReply(go=url("review", id=audits.short(caller, fields["id"])))


def _inherited_evidence(judge: InheritedJudge) -> InheritedEvidence:
    return InheritedEvidence(judge.name, present.recheck_table(judge), _tables(judge.showings))


def _tables(showings: list[Showing]) -> list[ShowingTable]:
    return [present.showing_table(shown, lambda scope: url("agreement", id=scope)) for shown in showings]
