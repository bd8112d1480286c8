"""`rubric`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from medreview.cli.options import AsJson, Run


def rubric(
    run: Run,
    file: Annotated[
        Path | None,
        Argument(
            help="A TOML file whose guidance and dimensions replace the run's. Of a task file, only those."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a run's rubric as TOML, or set an imported run's from a file."""
    from medreview.cli.display import print_json, say
    from medreview.client import functions
    from medreview.tasks.rubric_files import as_toml

    result = functions.rubric(run, file)
    if as_json:
        print_json(result)
    elif file is None:
        sys.stdout.buffer.write(as_toml(result.rubric).encode())  # TOML is UTF-8, whatever the terminal is.
    else:
        for remark in result.remarks:
            say(remark)
