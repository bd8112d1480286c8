"""`import`, `export` and `report`."""

import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Annotated, Literal

import typer
from typer import Option

from medreview.cli.options import AsJson, Scope, Texts, pairs


def import_(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Saved runs (folder, zip or results.jsonl), or tables of one shape."
        ),
    ],
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what each column would be, and store nothing.")
    ] = False,
    into: Annotated[str | None, Option(metavar="RUN", help="Add the scores to this run.")] = None,
    random_sample: Annotated[
        bool, Option("--random-sample", help="The rated outputs were drawn at random.")
    ] = False,
    scale: Annotated[str | None, Option(metavar="LOW-HIGH", help="By default 1-5.")] = None,
    unsafe_at: Annotated[
        int | None,
        Option(metavar="N", help="This score or a worse one is unsafe, on the table's dimensions."),
    ] = None,
    lower_is_better: Annotated[bool, Option("--lower-is-better", help="On the table's dimensions.")] = False,
    task: Annotated[
        str | None, Option(help="Take the rubric and judge prompt of this task, or run's id.")
    ] = None,
    column: Annotated[
        Texts,
        Option(
            metavar="ROLE=COLUMN",
            help="Roles: item_id, rater, kind, dimension, score, input, output, reference, group, "
            "subset, model, comment, harm. A column may be a path into JSON, such as data.note.",
        ),
    ] = None,
    clinician_score: Annotated[
        Texts, Option(metavar="COLUMN[=[RATER:]DIMENSION]", help="A wide table's column.")
    ] = None,
    judge_score: Annotated[
        Texts, Option(metavar="COLUMN[=[JUDGE:]DIMENSION]", help="A wide table's column.")
    ] = None,
    kind: Annotated[Literal["human", "judge"] | None, Option(help="Who scored, if no column says.")] = None,
    maps: Annotated[
        Texts,
        Option(
            "--map",
            metavar="COLUMN:FROM=TO",
            help="Replace a value. * is every score column; no TO is missing.",
        ),
    ] = None,
    only: Annotated[Texts, Option(metavar="COLUMN=VALUE", help="Keep only these rows.")] = None,
    alike: Annotated[
        Literal["same", "apart"] | None, Option(help="For names that differ only in case or spacing.")
    ] = None,
    keep_last: Annotated[
        bool, Option("--keep-last", help="Where a rater scored twice, the lower row counts.")
    ] = False,
    outputs_only: Annotated[bool, Option("--outputs-only", help="Leave the table's scores out.")] = False,
    header_rows: Annotated[int | None, Option(metavar="N", help="By default, found.")] = None,
    model: Annotated[str | None, Option(help="The model that wrote the outputs.")] = None,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
    name: Annotated[str, Option(help="A name for the run.", show_default=False)] = "",
    as_json: AsJson = False,
) -> None:
    """Import a saved run, a table of outputs or a table of scores."""
    from medreview.api import files, results
    from medreview.cli.display import print_json, print_summary, print_table, say, warn
    from medreview.client.scripting import task_choice
    from medreview.client.sessions import connect
    from medreview.exchange.imports.preview import ImportPreview
    from medreview.exchange.imports.request import ImportRequest
    from medreview.settings import absolute

    ends = re.fullmatch(r"(\d+)-(\d+)", scale or "")
    if scale and not ends:
        raise typer.BadParameter("write it as LOW-HIGH, such as 0-10.", param_hint="--scale")
    request = ImportRequest(
        path=absolute(paths[0]),
        more_paths=[absolute(path) for path in paths[1:]],
        into=into,
        random_sample=random_sample,
        scale=(int(ends[1]), int(ends[2])) if ends else None,
        unsafe_at=unsafe_at,
        lower_is_better=lower_is_better,
        task=task and task_choice(task).name,
        columns=pairs(column, "--column"),
        clinician_scores=clinician_score or [],
        judge_scores=judge_score or [],
        kind=kind,
        maps=maps or [],
        only=only or [],
        alike=alike,
        keep_last=keep_last,
        outputs_only=outputs_only,
        header_rows=header_rows,
        model=model,
        sheet=sheet,
        name=name,
    )
    with connect() as session:
        imported = session.interruptible(files.import_file, request, dry_run)
        preview = ImportPreview.of(imported)
        if dry_run and as_json:
            print_json(preview)
            return
        if dry_run:
            print_table(["Column", "Read as"], preview.columns.items())
            say("\n".join([*preview.runs, *preview.remarks, preview.counts, "Nothing has been stored."]))
            return
        warn("\n".join([*preview.runs, *preview.remarks]))
        summaries = session(results.summaries, [entry.run for entry in imported])
    if as_json:
        print_json(summaries if len(summaries) > 1 else summaries[0])
        return
    for summary in summaries:
        print_summary(summary)


def export(
    run: Scope,
    what: Annotated[Literal["results", "scores", "agreement", "marks"], Option()] = "results",
    format: Annotated[
        Literal["jsonl", "csv", "xlsx", "parquet"] | None,
        Option(help="By default that of the file's name, or jsonl."),
    ] = None,
    output: Annotated[Path | None, Option("-o", "--output", help="By default, standard output.")] = None,
    pseudonyms: Annotated[
        bool, Option("--pseudonyms", help="Number the raters instead of naming them.")
    ] = False,
) -> None:
    """Export a run's results, its scores, its agreement figures or the errors marked in it."""
    from medreview.api import files
    from medreview.client.sessions import connect
    from medreview.settings import absolute
    from medreview.tables.write import FORMATS
    from medreview.text import count

    output = None if output == Path("-") else output
    format = format or next(
        (known for known in FORMATS if output and output.suffix.lower() == f".{known}"), "jsonl"
    )
    if output is None and format in ("xlsx", "parquet") and sys.stdout.isatty():
        raise typer.BadParameter(f"{format} is not text, so name a file for it.", param_hint="-o")
    if output:
        with connect() as session:
            rows = session(files.export, run, what, format, absolute(output), pseudonyms)
            print(f"Wrote {count(rows, 'row')} to {output}.", file=sys.stderr)
        return
    # A slow reader must not keep the database open. The rows wait in a file with no name, which
    # goes with the process however that ends.
    with TemporaryFile() as spool:
        with connect() as session, TemporaryDirectory() as folder:
            path = Path(folder) / f"export.{format}"
            session(files.export, run, what, format, path, pseudonyms)
            with path.open("rb") as file:
                shutil.copyfileobj(file, spool)
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)
        sys.stdout.flush()


def report(
    run: Scope,
    output: Annotated[Path, Option("-o", "--output")] = Path("report.html"),
    texts: Annotated[
        bool, Option("--include-texts", help="Quote the outputs that judges got most wrong.")
    ] = False,
    names: Annotated[bool, Option("--include-names", help="Name the raters.")] = False,
) -> None:
    """Write findings, charts and methods as one HTML file."""
    from medreview.api import files
    from medreview.client.sessions import connect

    with connect() as session:
        session(files.write_report, run, output.absolute(), texts, names)
        print(f"Wrote {output}.", file=sys.stderr)
