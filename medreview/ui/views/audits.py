"""The list of audits, and one audit's progress."""

from dataclasses import dataclass
from math import ceil

from medreview.api import audits, results
from medreview.api.access import Caller
from medreview.audits.adjudication import Contested
from medreview.audits.oversight import AuditOutline, AuditProgress, RaterProgress
from medreview.errors import MedreviewError
from medreview.records import Audit
from medreview.text import count, listing
from medreview.ui.views.base import Fields, Query, ViewReply, action, show, url, view, whole_number
from medreview.ui.views.pieces import Button, Link, Tag

_RATERS_LISTED = 6
_AUDITS_A_PAGE = 20


@dataclass(frozen=True)
class ListedAudit:
    id: str
    name: str
    runs: str
    raters: str
    ratings_done: int
    ratings_wanted: int
    tags: list[Tag]
    stuck: list[str]


@dataclass(frozen=True)
class RaterRow:
    progress: RaterProgress
    share: str
    last: str
    buttons: list[Button]


@dataclass(frozen=True)
class AuditView:
    lead: str
    next_steps: list[Link]
    # Sentences on how far the random sample runs, and why no further.
    sample: list[str]
    # Why the audit cannot be finished as it stands, and what to do.
    stuck: list[str]
    raters: list[RaterRow]
    # Those that still need a final score come first.
    contested: list[Contested]
    unsettled: int
    largest_size: int
    close_or_reopen: Button


@view("audits")
def all_audits(caller: Caller, query: Query) -> ViewReply:
    if not results.all_runs(caller):
        return show("nothing_yet", "Audits", purpose="An audit has clinicians rate the outputs of a run.")
    every = [audit.id for audit in audits.all_audits(caller)]
    pages = ceil(len(every) / _AUDITS_A_PAGE)
    number = max(min(whole_number(query.get("number")), pages), 1)
    shown = audits.outlines(caller, every[(number - 1) * _AUDITS_A_PAGE : number * _AUDITS_A_PAGE])
    return show("audits", "Audits", rows=list(map(_listed, shown)), number=number, pages=pages)


@view("audit")
def one_audit(caller: Caller, query: Query) -> ViewReply:
    progress = audits.progress(caller, query.get("id", ""))
    audit = progress.audit
    page = AuditView(
        lead=f"{listing(progress.runs.values())} · {audit.id}",
        next_steps=_next_steps(caller, audit),
        sample=_sample(progress),
        stuck=_stuck(progress),
        raters=[_rater_row(progress, rater) for rater in progress.raters],
        contested=progress.contested,
        unsettled=_unsettled(progress),
        largest_size=max(progress.available, audit.size),
        close_or_reopen=_close_or_reopen(audit),
    )
    return show("audit", audit.name, page=page, audit=audit, progress=progress, signed_in=caller.signed_in)


@action
def enlarge_audit(caller: Caller, fields: Fields) -> ViewReply:
    size = whole_number(fields["size"], default=0)
    if not size:
        raise MedreviewError("The size must be a whole number above 0, such as 60.")
    raters = [name for name in str(fields.get("raters", "")).split(",") if name.strip()]
    audits.enlarge(caller, fields["id"], size, raters)
    return ViewReply(message="The audit is enlarged.")


@action
def hand_on_share(caller: Caller, fields: Fields) -> ViewReply:
    audits.hand_on(caller, fields["id"], fields["rater"])
    return ViewReply(
        message=f"What {fields['rater']} left is handed on. Tell the others to open the audit again."
    )


@action
def take_rater_off(caller: Caller, fields: Fields) -> ViewReply:
    audits.take_off(caller, fields["id"], fields["rater"])
    return ViewReply(message=f"{fields['rater']} is taken off the audit. Their ratings still count.")


@action
def put_rater_back(caller: Caller, fields: Fields) -> ViewReply:
    audits.enlarge(caller, fields["id"], None, [fields["rater"]])
    return ViewReply(message=f"{fields['rater']} has a share again.")


@action
def show_withheld(caller: Caller, fields: Fields) -> ViewReply:
    audits.show_withheld(caller, fields["id"])
    return ViewReply()


@action
def close_audit(caller: Caller, fields: Fields) -> ViewReply:
    audits.set_closed(caller, fields["id"], fields["closed"])
    return ViewReply()


def _listed(progress: AuditOutline) -> ListedAudit:
    audit = progress.audit
    names = [f"{name} (taken off)" if name in audit.removed else name for name in audit.raters]
    tags = [Tag("Closed") if audit.closed else Tag("Open", "info")]
    if unsettled := _unsettled(progress):
        tags.append(Tag(f"{unsettled:,} to adjudicate", "warn"))
    if stuck := _stuck(progress):
        tags.append(Tag("Stuck", "warn"))
    return ListedAudit(
        id=audit.id,
        name=audit.name,
        runs=listing(progress.runs.values()),
        raters=listing(names, _RATERS_LISTED) or "Any admin",
        ratings_done=progress.ratings_done,
        ratings_wanted=progress.ratings_wanted,
        tags=tags,
        stuck=stuck,
    )


def _stuck(progress: AuditOutline) -> list[str]:
    audit, sentences = progress.audit, []
    if audit.closed:
        return []
    if progress.locked_out:
        sentences.append(
            f"It waits for {listing(progress.locked_out)}, who cannot sign in to rate. "
            "Send them a new invitation under Settings, or take them off the audit."
        )
    if progress.ratings_out_of_reach:
        cause = "Everyone who has a share has rated or skipped those outputs."
        if audit.excused:
            cause = f"There is no share for {listing(audit.excused)}, and nobody else can give them."
        lacking = count(progress.ratings_out_of_reach, "rating")
        sentences.append(f"{lacking} cannot be had. {cause} Add a rater, or close the audit.")
    return sentences


def _rater_row(progress: AuditProgress, rater: RaterProgress) -> RaterRow:
    audit = progress.audit
    if rater.name in audit.removed:
        share = "Taken off; ratings count"
    elif rater.name in audit.excused:
        share = "Handed on"
    elif rater.left is None:
        share = "None"
    elif rater.left:
        share = f"{count(rater.left, progress.unit)} left"
    else:
        share = "Done"

    if rater.last:
        last = f"{rater.last:%d %b, %H:%M}"
    elif rater.rated_elsewhere:
        last = "Outside this audit"
    else:
        last = "Not begun"
    return RaterRow(rater, share, last, _rater_buttons(audit, rater))


def _rater_buttons(audit: Audit, rater: RaterProgress) -> list[Button]:
    if audit.closed or not audit.raters:
        return []
    fields, buttons = {"id": audit.id, "rater": rater.name}, []
    if rater.name in audit.excused:
        buttons.append(Button("Give a share", "put_rater_back", fields))
    elif rater.left and len(audit.raters) - len(audit.excused) > 1:
        buttons.append(Button("Hand on", "hand_on_share", fields))
    if rater.name not in audit.removed:
        question = f"Take {rater.name} off the audit? Their ratings still count, and the rest is handed on."
        buttons.append(Button("Take off", "take_rater_off", fields, confirm=question))
    return buttons


def _unsettled(progress: AuditOutline) -> int:
    return sum(not output.settled for output in progress.contested)


def _next_steps(caller: Caller, audit: Audit) -> list[Link]:
    steps = [Link("See agreement", url("agreement", id=audit.id), "primary")]
    if len(audit.runs) > 1:
        steps.append(Link("Compare the models", url("compare", runs=",".join(audit.runs))))
    is_rater = caller.workspace.accounts.spelling(caller.name, audit.allowed_raters)
    may_rate = not caller.signed_in or not audit.raters or is_rater
    if may_rate and not audit.closed:
        steps.append(Link("Rate", url("review", id=audit.id)))
    return steps


def _sample(progress: AuditProgress) -> list[str]:
    size = count(progress.audit.size, progress.unit)
    sentences = [f"The random sample runs through the first {progress.sample:,} of {size}."]
    if progress.blocker:
        sentences.append(progress.blocker)
        sentences += _who_is_awaited(progress)
    if progress.skipped_by_all:
        skipped = count(progress.skipped_by_all, "output")
        sentences.append(
            f"It passes over {skipped} that {listing(progress.skippers)} skipped, and nobody has rated."
        )
    if progress.gaps:
        sentences.append(f"It passes over {count(progress.gaps, 'unrated output')}.")
    if progress.short_of_blind and len(progress.audit.raters) > 1 and not progress.audit.closed:
        sentences.append(
            f"A rating that was not blind stands for {count(progress.short_of_blind, 'output')}. "
            "A blind rater who chooses to do more is offered those."
        )
    return sentences


def _who_is_awaited(progress: AuditProgress) -> list[str]:
    """Once someone has done their share, the sample may stand still until the lead hands another on."""
    with_share = [rater for rater in progress.raters if rater.name not in progress.audit.excused]
    awaited = [rater.name for rater in with_share if rater.left]
    if progress.audit.closed or not 0 < len(awaited) < len(with_share):
        return []
    return [f"Still to finish: {listing(awaited)}. If someone will not come, hand on their share."]


def _close_or_reopen(audit: Audit) -> Button:
    if audit.closed:
        return Button("Reopen the audit", "close_audit", {"id": audit.id, "closed": "false"})
    question = (
        "Close the audit? Nobody can rate in it until it is reopened, and unrated gaps are passed over."
    )
    return Button("Close the audit", "close_audit", {"id": audit.id, "closed": "true"}, confirm=question)
