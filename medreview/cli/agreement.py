"""How `agreement` prints its findings."""

from medreview.analysis.agreement import Agreement
from medreview.cli.display import print_grid, say_wrapped
from medreview.presentation import details
from medreview.presentation.grid import answer_grid
from medreview.presentation.probes import probe_warnings
from medreview.presentation.sections import Cell, Grid, Section
from medreview.records import Dimension
from medreview.render.html import label
from medreview.render.words import stated


def print_answer(agreement: Agreement) -> None:
    if not agreement.ratings:
        say_wrapped(
            f"{agreement.title}: no clinician has rated yet, so nothing shows what the judges are fit for."
        )
        say_wrapped("Next: start the app, open the run, and press Rate blind first; or import ratings.")
    else:
        say_wrapped(agreement.title)
        for finding in agreement.findings:
            say_wrapped(f"\n{finding}")
    if agreement.ratings and agreement.judges:
        grid = answer_grid(agreement)
        print_grid(
            Grid("", ["", *grid.headers[1:]], [[Cell(row.dimension), *row.cells] for row in grid.rows])
        )
        say_wrapped(grid.basis)
    for note in (*probe_warnings(agreement), *agreement.notes):
        say_wrapped(note)


def print_tables(agreement: Agreement) -> None:
    for dimension in agreement.rubric.dimensions:
        for section in _sections(agreement, dimension):
            say_wrapped(f"\n{label(dimension.name)}: {section.title}")
            for block in section.blocks:
                if isinstance(block, str):
                    say_wrapped(block)
                elif isinstance(block, Grid):
                    print_grid(block)
                else:
                    for row in block.rows:
                        say_wrapped(f"  {row.name}: {stated(row.figure)}")


def _sections(agreement: Agreement, dimension: Dimension) -> list[Section]:
    result = agreement.dimensions[dimension.name]
    if not result.ratings:
        return details.without_ratings(result)
    of_clinicians = [details.whole_run(result, dimension), details.clinicians(result, str)]
    if not result.judges:
        return of_clinicians
    unsafe = details.unsafe_outputs(result, dimension, link=None)
    return [
        details.every_judge(result),
        details.agreement_figures(result, dimension),
        unsafe,
        details.tuned_panel(result),
        *of_clinicians,
    ]
