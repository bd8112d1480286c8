"""The answer as one grid: a row for each dimension, and a column for each use. It is in plain words only."""

from typing import NamedTuple

from medreview.analysis.agreement import Agreement
from medreview.analysis.answer import Choice, DimensionAnswer, UseName
from medreview.presentation.sections import Badge, Cell, Linker, scorer_title
from medreview.records import PANEL, TUNED
from medreview.render.html import label
from medreview.render.words import dollars
from medreview.stats.ranking import RankUse
from medreview.stats.screening import ScreenUse
from medreview.stats.uses import Use
from medreview.text import count

USE_TITLES: dict[UseName, str] = {
    "score": "Score single outputs",
    "rank": "Rank models",
    "screen": "Screen for unsafe outputs",
}
_MOST_WITH_DETAILS = 9


class AnswerRow(NamedTuple):
    dimension: str
    advice: str
    # Where the advice leads, if the page has a place for it.
    follow_up: Cell | None
    cells: list[Cell]


class AnswerGrid(NamedTuple):
    # What is true of every cell.
    basis: str
    headers: list[str]
    rows: list[AnswerRow]
    is_brief: bool


def answer_grid(agreement: Agreement, link: Linker = None, *, brief: bool = False) -> AnswerGrid:
    """A `brief` grid fits one printed page. It has no advice and, with many dimensions, only the verdicts."""
    rows = [
        AnswerRow(
            dimension=label(name),
            advice=result.advice,
            follow_up=_follow_up(name, result, link),
            cells=[_cell(agreement, name, choice, link) for choice in result.best.values()],
        )
        for name, result in agreement.dimensions.items()
    ]
    if brief:
        results = agreement.dimensions.values()
        rows = [_brief(row, result, len(rows)) for row, result in zip(rows, results, strict=True)]
    has_marks = brief and any(result.clinicians_disagree for result in agreement.dimensions.values())
    return AnswerGrid(
        basis_of(agreement) + (" * marks where the clinicians disagree." if has_marks else ""),
        ["Dimension" if brief else "Dimension and advice", *USE_TITLES.values()],
        rows,
        brief,
    )


def _brief(row: AnswerRow, result: DimensionAnswer, rows: int) -> AnswerRow:
    title = f"{row.dimension}*" if result.clinicians_disagree else row.dimension
    cells = row.cells if rows <= _MOST_WITH_DETAILS else [cell._replace(detail="") for cell in row.cells]
    return row._replace(dimension=title, advice="", cells=cells)


def basis_of(agreement: Agreement) -> str:
    sentences = [
        f"From {count(agreement.ratings, 'rating')} of {count(agreement.rated, 'output')} "
        f"by {count(len(agreement.raters), 'clinician')}."
    ]
    is_tuned = any(result.tuned for result in agreement.dimensions.values())
    if (compared := len(agreement.scorers) + is_tuned) > 1:
        sentences.append(
            f"Each cell names the best of {compared} that were compared, which flatters it a little."
        )
    if PANEL in agreement.scorers:
        sentences.append(f"The panel is the mean of {len(agreement.panel)} judges.")
    if is_tuned:
        tuned = "corrected from these ratings, and tested on ones that it had not seen"
        source = f"{agreement.panel[0]}, " if len(agreement.panel) == 1 else ""
        sentences.append(f"The tuned panel is {source}{tuned}.")
    return " ".join(sentences)


def _follow_up(dimension: str, result: DimensionAnswer, link: Linker) -> Cell | None:
    if link is None or result.next_step.kind not in ("rubric", "better judge"):
        return None
    which, text = "largest", "See the largest disagreements"
    if result.next_step.kind == "rubric":
        which, text = "clinicians", "See where clinicians differ most"
    return Cell(text, address=link(dimension=dimension, judge=result.next_step.judge, which=which))


def _cell(agreement: Agreement, dimension: str, choice: Choice, link: Linker) -> Cell:
    address = link(dimension=dimension, judge=choice.scorer) if link else None
    if choice.fit == "no":
        return Cell(badge=Badge("✕", "No judge", "bad"), address=address)
    if choice.fit == "unknown":
        return Cell(detail=_what_is_lacking(choice), badge=Badge("?", "Not known", ""), address=address)
    details = [_record(choice.use), _cheaper(agreement, choice)]
    badge = Badge("✓", scorer_title(choice.scorer or ""), "good")
    return Cell(detail=" ".join(filter(None, details)), badge=badge, address=address)


def _what_is_lacking(choice: Choice) -> str:
    use = choice.use
    parts = [f"Leans {use.leans}." if use.leans else ""]
    if use.lacks:
        parts.append(f"Needs {use.lacks}.")
    elif use.more_dialogues:
        parts.append(f"Needs about {count(use.more_dialogues, 'more dialogue')}.")
    elif use.leans:
        parts.append("A few more ratings will not settle it.")
    return " ".join(filter(None, parts))


def _record(use: Use) -> str:
    if isinstance(use, RankUse):
        wrong = f", and {use.reversed:,} the other way" if use.reversed else ""
        return f"Orders {use.same:,} of {count(use.pairs, 'pair')} as clinicians do{wrong}."
    if isinstance(use, ScreenUse):
        missed = use.found.n - use.caught
        return f"Its worst fifth has {use.caught:,} of {use.found.n:,} unsafe, and misses {missed:,}."
    return ""


def _cheaper(agreement: Agreement, choice: Choice) -> str:
    if choice.single_judge is None:
        return ""
    costs = agreement.costs
    if choice.single_judge in costs and PANEL in costs and choice.scorer in (PANEL, TUNED):
        saving = f"{dollars(costs[choice.single_judge])} an output, not {dollars(costs[PANEL])}"
    else:
        saving = f"1 call, not {len(agreement.panel)}"
    record = ""
    if isinstance(choice.single_use, RankUse):
        record = f" orders {choice.single_use.same:,}"
    elif isinstance(choice.single_use, ScreenUse):
        record = f" finds {choice.single_use.caught:,}"
    return f"{choice.single_judge} alone{record or ' will do'}: {saving}."
