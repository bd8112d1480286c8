"""The saved judges, and one version of one.

A track record takes whole analyses of runs, so each page is shown without it, and then asks for it.
"""

from dataclasses import dataclass
from itertools import groupby

from medreview.analysis.past_tests import PastTest
from medreview.api import findings, judges, probes
from medreview.api.access import Caller
from medreview.api.judges import JudgeVersion
from medreview.judging.library import Edit
from medreview.presentation.probes import with_steadiness
from medreview.render.html import label
from medreview.text import count, joined
from medreview.ui.views.base import Fields, Query, ViewReply, action, show, url, view
from medreview.ui.views.pieces import Button, Link, Tag, Tone, primary_if
from medreview.ui.views.track_record import judge_evidence

_RESULT_TONES: dict[str, Tone] = {"better": "good", "worse": "bad"}


@dataclass(frozen=True)
class SavedJudgeRow:
    key: str
    model: str
    evidence: str


@dataclass(frozen=True)
class ChangedPart:
    title: str
    lines: list[tuple[Tag, str]]


@dataclass(frozen=True)
class HeldOutRow:
    against: str
    address: str
    result: Tag
    # Which test of those held-out dialogues it was.
    number: int


@dataclass(frozen=True)
class ProbeRow:
    run: str
    address: str
    finding: str


@view("judges")
def all_judges(caller: Caller, query: Query) -> ViewReply:
    names = dict.fromkeys(saved.name for saved in judges.all_saved(caller))
    latest = [judges.version(caller, name) for name in names]
    rows = [SavedJudgeRow(version.saved.key, version.file.model, "Reading…") for version in latest]
    return show("judges", "Judges", rows=rows)


@view("judge-table")
def table_with_evidence(caller: Caller, query: Query) -> ViewReply:
    listed = judges.listed(caller, latest_only=True)
    return show(
        "judge_table",
        rows=[SavedJudgeRow(judge.key, judge.model, judge.evidence.summary) for judge in listed],
    )


@view("judge-record")
def record_of_judge(caller: Caller, query: Query) -> ViewReply:
    saved = judges.version(caller, query.get("id", "")).saved
    probed = [
        ProbeRow(result.title, url("probe", id=result.run), with_steadiness(name, probe))
        for result in probes.of_judge(caller, saved.judge)
        for name, probe in result.judges.items()
    ]
    return show(
        "judge_record", record=judge_evidence(findings.track_record(caller, saved.judge)), probed=probed
    )


@view("judge")
def one_judge(caller: Caller, query: Query) -> ViewReply:
    version = judges.version(caller, query.get("id", ""))
    saved, key = version.saved, version.saved.key
    versions = [other for other in judges.all_saved(caller) if other.name == saved.name]
    offer = _offer_of_a_test(version)
    return show(
        "judge",
        key,
        saved=saved,
        file=version.file,
        examples=judges.examples(caller, key) if "examples" in query else [],
        newer=versions[0] if versions[0] != saved else None,
        versions=versions,
        offer=offer,
        uses=_uses(version, has_offer=offer is not None),
        export_warning=_export_warning(version),
        remove=_remove_button("Remove", key, key),
        remove_all=_remove_button("Remove all", saved.name, f"all {len(versions)} versions of {saved.name}"),
        changed_from=version.parent.key if version.parent else "the judge that it was made from",
        changes=None if version.edits is None else _changes(version.edits),
        tests=list(map(_held_out_row, version.tests)),
    )


@action
def remove_judge(caller: Caller, fields: Fields) -> ViewReply:
    removed = [saved.key for saved in judges.remove(caller, fields["id"])]
    return ViewReply(go=url("judges"), message=f"Removed {joined(removed)}. Runs keep their judgments.")


def _uses(version: JudgeVersion, *, has_offer: bool) -> list[Link]:
    key = version.saved.key
    uses = [Link("Try", url("try-judges", judge=key), primary_if(not has_offer))]
    if version.file.prompt:  # A baseline has none, and cannot be taught.
        uses.append(Link("Improve", url("improve", judge=key)))
    uses.append(Link("Edit into a new version", url("edit-judge", **{"from": key})))
    return [*uses, Link("Copy", url("edit-judge", copy=key))]


def _offer_of_a_test(version: JudgeVersion) -> Link | None:
    if version.parent is None or not version.edits or version.tests:
        return None
    address = url("improve", judge=version.parent.key, candidate=version.saved.key)
    return Link(f"Test it against {version.parent.key}", address, "primary")


def _export_warning(version: JudgeVersion) -> str:
    if not version.file.examples:
        return ""
    examples = count(len(version.file.examples), "example")
    return f"The file holds this judge's {examples}, and so may hold patients' text. Download it?"


def _remove_button(text: str, reference: str, what: str) -> Button:
    question = f"Remove {what}? Runs keep their judgments."
    return Button(text, "remove_judge", {"id": reference}, "danger", question)


def _changes(edits: list[Edit]) -> list[ChangedPart]:
    parts = []
    for part, group in groupby(edits, key=lambda edit: edit.part):
        lines = []
        for edit in group:
            tag = Tag("Added", "info") if edit.is_added else Tag("Removed")
            # An example holds a dialogue and clinicians' scores, which stay folded away.
            lines.append((tag, "An example" if part == "Examples" else edit.text))
        parts.append(ChangedPart(part, lines))
    return parts


def _held_out_row(past: PastTest) -> HeldOutRow:
    result = Tag(label(past.test.result), _RESULT_TONES.get(past.test.result, ""))
    return HeldOutRow(past.against, url("improvement", id=past.improvement), result, past.test.number)
