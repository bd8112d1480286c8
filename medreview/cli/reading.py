"""`runs` and `agreement`."""

from typing import Annotated

import typer

from medreview.cli.options import AsJson, Scope


def runs(as_json: AsJson = False) -> None:
    """List the runs, the newest first."""
    from medreview.api import results
    from medreview.cli.display import print_json, print_table
    from medreview.client.sessions import connect

    with connect() as session:
        run_ids = [run.id for run in session(results.all_runs)]
        summaries = session.interruptible(results.summaries, run_ids, with_dimensions=as_json)
    if as_json:
        print_json(summaries)
    elif not summaries:
        print(
            "There are no runs yet. Try: medreview run med_dialog -m baseline:sample --data sample "
            "--judge-model baseline:source-overlap"
        )
    else:
        print_table(
            ["run", "name", "status", "scored", "reward", "ratings"],
            [
                (s.run, s.name, s.status, f"{s.scored:,}/{s.outputs:,}", s.metrics["reward"], s.ratings)
                for s in summaries
            ],
        )


def agreement(
    run: Scope,
    subset: Annotated[str | None, typer.Option(help="Only this subset.")] = None,
    tables: Annotated[bool, typer.Option("--tables", help="Print every judge's figures too.")] = False,
    as_json: AsJson = False,
) -> None:
    """What each judge is fit for, going by the clinicians' ratings."""
    from medreview.api import findings
    from medreview.cli.agreement import print_answer, print_tables
    from medreview.cli.display import print_json, say
    from medreview.client.sessions import connect

    with connect() as session:
        result = session.interruptible(findings.agreement, run, subset)
    if as_json:
        print_json(result)
        return
    print_answer(result)
    if tables:
        print_tables(result)
    else:
        say("For every judge's figures, add --tables.")
