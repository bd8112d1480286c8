"""What can be done to a run, and the dialogs that ask first."""

from medreview.api import audits, runs
from medreview.api.access import Caller
from medreview.text import count, listing
from medreview.ui.views.base import (
    Fields,
    Query,
    ViewReply,
    action,
    show,
    url,
    view,
)
from medreview.ui.views.side_jobs import take_keys_and_cap


@view("reread")
def confirm_rereading(caller: Caller, query: Query) -> ViewReply:
    return show(
        "reread", "Read the replies again", rereading=runs.preview_rereading(caller, query.get("id", ""))
    )


@view("delete-run")
def confirm_deletion(caller: Caller, query: Query) -> ViewReply:
    run = runs.settings(caller, query.get("id", ""))
    return show("delete_run", "Delete this run?", run=run, loss=runs.loss(caller, run.id))


@action
def rate_run(caller: Caller, fields: Fields) -> ViewReply:
    return ViewReply(go=url("review", id=audits.solo(caller, fields["id"])))


@action
def stop_run(caller: Caller, fields: Fields) -> ViewReply:
    runs.stop(caller, fields["id"])
    return ViewReply()


@action
def resume_run(caller: Caller, fields: Fields) -> ViewReply:
    max_cost = take_keys_and_cap(caller, fields)
    runs.resume(caller, fields["id"], max_cost=max_cost, unanswered="unanswered" in fields)
    return ViewReply()


@action
def set_panel(caller: Caller, fields: Fields) -> ViewReply:
    names = [field.removeprefix("judge ") for field in fields if field.startswith("judge ")]
    runs.set_panel(caller, fields["id"], names)
    return ViewReply(message=f"The panel is now {listing(names)}. Every judgment is kept.")


@action
def reread_run(caller: Caller, fields: Fields) -> ViewReply:
    runs.reread(caller, fields["id"], fields["token"])
    return ViewReply(go=url("run", id=fields["id"]), message="The run has been read again.")


@action
def rename_run(caller: Caller, fields: Fields) -> ViewReply:
    runs.rename(caller, fields["id"], fields["name"])
    return ViewReply(message="Renamed.")


@action
def delete_run(caller: Caller, fields: Fields) -> ViewReply:
    runs.remove(caller, fields["id"], fields["ratings"])
    return ViewReply(
        go=url("runs"), message=f"Deleted the run and {count(int(fields['ratings']), 'rating')}."
    )
