"""Import, export and the report."""

from pathlib import Path

from medreview.api.access import Caller, operation, require_role
from medreview.errors import MedreviewError
from medreview.exchange.exports import exporting
from medreview.exchange.exports.exporting import What
from medreview.exchange.imports import importing
from medreview.exchange.imports.picker import FilePreview
from medreview.exchange.imports.preview import Imported
from medreview.exchange.imports.request import ImportRequest
from medreview.tables.write import Format
from medreview.tasks.catalogue import is_task_file


@operation("admin")
def first_look(caller: Caller, request: ImportRequest) -> FilePreview:
    _check(caller, request)
    return importing.first_look(request)


@operation("admin")
def import_file(caller: Caller, request: ImportRequest, dry_run: bool = False) -> list[Imported]:
    _check(caller, request)
    with caller.workspace.engine.lock:
        return importing.import_file(caller.db, request, dry_run=dry_run)


@operation("admin")
def export(
    caller: Caller, scope: str, what: What, format: Format, path: Path, pseudonyms: bool = False
) -> int:
    caller.check_path(path)
    return exporting.export(caller.db, scope, what, format, path, pseudonyms)


@operation("viewer")
def write_report(caller: Caller, scope: str, path: Path, texts: bool = False, names: bool = False) -> None:
    # The statistics bring in scipy, which most commands need not wait for.
    from medreview.exchange.report.document import render_report

    if texts or names:
        require_role(caller, "admin")
    caller.check_path(path)
    caller.db.refuse_own_file(path)
    # A teacher writes a judge's guidelines from dialogues and comments, and may repeat a few of their words.
    page = render_report(caller.db, scope, texts=texts, names=names, guidelines=caller.role == "admin")
    try:
        path.write_text(page, "utf-8")
    except OSError as error:
        raise MedreviewError(f"{path} cannot be written ({error.strerror}). Choose another path.") from error


def _check(caller: Caller, request: ImportRequest) -> None:
    for path in request.paths:
        caller.check_path(path)
    if request.task and is_task_file(request.task):
        caller.check_path(request.task)
