"""`judges`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from medreview.cli.options import AsJson, StrictCommand, StrictGroup

app = typer.Typer(cls=StrictGroup)

Name = Annotated[str, typer.Argument(metavar="NAME", help="A saved judge: NAME, or NAME@2 for one version.")]


@app.callback(invoke_without_command=True)
def list_(context: typer.Context, as_json: AsJson = False) -> None:
    """List the saved judges with their evidence, or add, export or remove one."""
    if context.invoked_subcommand:
        if as_json:
            raise typer.BadParameter(f"give it after `{context.invoked_subcommand}`.", param_hint="--json")
        return
    from medreview.api import judges
    from medreview.cli.display import print_json, print_table, say
    from medreview.client.sessions import connect

    with connect() as session:
        saved = session(judges.listed)
    if as_json:
        print_json(saved)
    elif saved:
        print_table(["judge", "model", "evidence"], [(j.key, j.model, j.evidence.summary) for j in saved])
    else:
        say("No judge is saved. Add one with: medreview judges add FILE.toml")


@app.command(cls=StrictCommand)
def add(path: Annotated[Path, typer.Argument(metavar="FILE.toml")], as_json: AsJson = False) -> None:
    """Save a judge file. If its name is taken, it becomes that judge's next version."""
    from medreview.api import judges
    from medreview.cli.display import print_json, say
    from medreview.client.sessions import connect
    from medreview.judging.judge_files import read_judge_file

    described = read_judge_file(path)
    with connect() as session:
        saved = session(judges.save, described)
    if as_json:
        print_json({"judge": saved.judge.key, "is_new": saved.is_new})
        return
    say(f"Saved {saved.judge.key}." if saved.is_new else f"{saved.judge.key} has this recipe already.")
    for remark in saved.remarks:
        say(remark)
    if described.base_url:
        key = f", with the key in {described.api_key_var}" if described.api_key_var else ""
        say(f"It will send text to {described.base_url}{key}.")


@app.command(cls=StrictCommand)
def export(name: Name, as_json: AsJson = False) -> None:
    """Print a saved judge as a judge file."""
    from medreview.api import judges
    from medreview.cli.display import print_json, warn
    from medreview.client.sessions import connect
    from medreview.judging.judge_files import as_toml

    with connect() as session:
        described = session(judges.version, name).file
    if described.examples:
        warn("This judge has examples, so its file holds the text of dialogues.")
    if as_json:
        print_json(described)
    else:
        sys.stdout.buffer.write(as_toml(described).encode())  # TOML is UTF-8, whatever the terminal is.


@app.command(cls=StrictCommand)
def remove(name: Name, as_json: AsJson = False) -> None:
    """Remove one version of a judge or, by its name alone, all. Runs keep its judgments."""
    from medreview.api import judges
    from medreview.cli.display import print_json, say
    from medreview.client.sessions import connect
    from medreview.text import joined

    with connect() as session:
        removed = [saved.key for saved in session(judges.remove, name)]
    if as_json:
        print_json({"removed": removed})
    else:
        say(f"Removed {joined(removed)}. Runs keep their judgments.")
