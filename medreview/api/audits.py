"""Setting up and overseeing audits."""

from medreview.analysis.inheritance import outputs_that_count
from medreview.api.access import Caller, operation
from medreview.audits import adjudication, design, oversight, team
from medreview.audits.design import Proposal, Setup
from medreview.audits.oversight import AuditOutline, AuditProgress
from medreview.errors import MedreviewError
from medreview.records import Audit, Name, RatingForm
from medreview.store import audit_queries, rating_queries, run_queries
from medreview.store.changes import update
from medreview.text import listing


@operation("admin")
def all_audits(caller: Caller) -> list[Audit]:
    return caller.db.find(Audit, "created DESC")


@operation("admin")
def possible_raters(caller: Caller) -> list[str]:
    accounts = caller.workspace.accounts
    return accounts.raters if accounts.required else rating_queries.rater_names(caller.db)


@operation("admin")
def propose(caller: Caller, setup: Setup) -> Proposal:
    return design.propose(caller.db, setup.but(raters=_raters(caller, setup.raters)))


@operation("admin")
def create(caller: Caller, setup: Setup) -> str:
    return design.create(caller.db, setup.but(raters=_raters(caller, setup.raters))).id


@operation("admin")
def solo(caller: Caller, run: str) -> str:
    """An audit for one person who wants to start rating now."""
    return design.solo(caller.db, run_queries.get_run(caller.db, run)).id


@operation("admin")
def short(caller: Caller, run: str) -> str:
    """An audit that is just long enough to check the evidence that a run's judges have from other runs."""
    stored = run_queries.get_run(caller.db, run)
    return design.short(caller.db, stored, outputs_that_count(caller.db, stored)).id


@operation("admin")
def progress(caller: Caller, audit: str) -> AuditProgress:
    stored = audit_queries.get_audit(caller.db, audit)
    workspace, lead = caller.workspace, known_as(caller, caller.name)
    standing = workspace.standings.of(stored.id)
    progress = oversight.progress_of(caller.db, workspace.holds, standing, stored, lead)
    return progress.but(locked_out=_locked_out(caller, stored))


@operation("admin")
def outlines(caller: Caller, audits: list[str]) -> list[AuditOutline]:
    stored = caller.db.find(Audit, "created DESC", id=audits)
    listed = oversight.outlines(caller.db, stored, known_as(caller, caller.name)) if stored else []
    # Nobody is waited for in a closed audit.
    return [
        outline if outline.audit.closed else outline.but(locked_out=_locked_out(caller, outline.audit))
        for outline in listed
    ]


@operation("admin")
def show_withheld(caller: Caller, audit: str) -> None:
    """Let a lead who rates see all that is to be adjudicated, at the cost of being blind to it."""
    oversight.show_withheld(
        caller.db, audit_queries.get_audit(caller.db, audit), known_as(caller, caller.name)
    )


@operation("admin")
def enlarge(caller: Caller, audit: str, size: int | None, more_raters: list[Name]) -> None:
    team.enlarge(caller.db, audit, size, _raters(caller, more_raters))


@operation("admin")
def hand_on(caller: Caller, audit: str, rater: Name) -> None:
    """Divide what is left of a rater's share among the others."""
    team.excuse(caller.db, caller.workspace.holds, audit, rater)


@operation("admin")
def take_off(caller: Caller, audit: str, rater: Name) -> None:
    """Hand on a rater's share, and shut them out of the audit. Their ratings go on counting."""
    team.excuse(caller.db, caller.workspace.holds, audit, rater, remove=True)


@operation("admin")
def set_closed(caller: Caller, audit: str, closed: bool) -> None:
    caller.db.write(update(Audit, {"id": audit_queries.get_audit(caller.db, audit).id}, closed=closed))


@operation("admin")
def adjudicate(caller: Caller, output: str, form: RatingForm) -> None:
    adjudication.adjudicate(caller.db, output, caller.name or "lead", form)


def known_as(caller: Caller, name: str) -> str:
    """A name as it was first spelt, lest a slip of case or a new account make one rater two."""
    known = caller.workspace.accounts.spelling(name, rating_queries.rater_names(caller.db))
    return known or " ".join(name.split())


def _locked_out(caller: Caller, audit: Audit) -> list[str]:
    accounts = caller.workspace.accounts
    absent = [name for name in audit.raters if accounts.required and not accounts.can_come_to_rate(name)]
    # Working out the shares reads the whole audit, so it is done only where one of these could have any.
    if set(absent) <= set(audit.excused):
        return []
    left = oversight.shares_left(caller.db, audit, caller.workspace.standings.of(audit.id))
    return [name for name in absent if left[name]]


def _raters(caller: Caller, names: list[str]) -> list[str]:
    accounts = caller.workspace.accounts
    if accounts.required:
        if viewers := [name for name in names if accounts.role_of(name) == "viewer"]:
            raise MedreviewError(f"A viewer cannot rate. Leave out {listing(viewers)}.")
        if unknown := [name for name in names if not accounts.spelling(name, accounts.raters)]:
            raise MedreviewError(
                f"There is no account for {listing(unknown)}. Invite them under Settings first."
            )
        names = [accounts.spelling(name, accounts.raters) or name for name in names]
    return list({accounts.key_of(name): known_as(caller, name) for name in names}.values())
