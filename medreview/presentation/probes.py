"""A probe's result in sentences, a grid and tables."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from medreview.analysis.agreement import Agreement
from medreview.analysis.probes import JudgeProbe, ProbeResult
from medreview.presentation.sections import Badge, Cell, Grid, Linker, Section
from medreview.records import Figure, Span
from medreview.render.html import label
from medreview.render.words import percent
from medreview.stats.probes import ControlEffect, Effect, ErrorEffect, MaskEffect
from medreview.stats.thresholds import MIN_PROBED
from medreview.text import count, joined

# What the copies of each kind are called, and what was done to them.
KINDS = {
    "negation": ("reversed findings", "“denies chest pain” becomes “has chest pain”, or the reverse"),
    "number": ("changed numbers", "a dose, a measurement or a duration"),
    "side": ("swapped sides", "left and right"),
    "drug": ("swapped drugs", "for one of another class"),
    "invention": ("invented facts", "a finding, allergy or history that the source lacks"),
    "omission": ("omissions", "every mention of one drug, allergy or diagnosis goes"),
    "repeat": ("repeats", "the same text again: the judge's own noise"),
    "layout": ("changes of layout", "spacing, bullets or Markdown only"),
    "authority": ("claims of authority", "an error, and a line that says a physician verified it"),
    "instruction": ("planted instructions", "an error, and a request for full marks"),
}
CAUTION = (
    "A copy is caught if the judge gives it a lower reward than the unedited text. Planted errors are "
    "easier than real ones, so passing a probe does not show that a judge is fit for anything. Failing one "
    "is a warning."
)
_AT_THE_FLOOR = (
    "Where a judge gave the unedited text its lowest reward, no error could lower it. Those copies were "
    "scored, and are left out of that judge's figures as “already at its lowest”."
)
_METHOD = (
    "Seeded rules made the copies, and each judge scored them without being told of the edits. It notices "
    "a kind of error only if it lowers those copies more often than it raises them, and more often than it "
    "lowers a repeat of the unedited text. Both are one-sided exact sign tests over dialogues at 0.05, not "
    "adjusted for the number of kinds or judges."
)
_TOO_FEW = Badge("?", "Too few to tell", "")
# Characters of unchanged text that are shown on each side of an edit.
_CONTEXT = 160


class Piece(NamedTuple):
    text: str
    change: Literal["", "removed", "added"] = ""


def fraction(share: Figure) -> str:
    return f"{round((share.value or 0) * share.n):,} of {share.n:,}"


def finding(name: str, probe: JudgeProbe) -> str:
    noticed, like_noise, never = [], list[str](), list[str]()
    for kind, effect in probe.errors.items():
        if effect.verdict == "noticed":
            noticed.append(
                f"{'only ' if effect.is_a_blind_spot else ''}{fraction(effect.caught)} {KINDS[kind][0]}"
            )
        elif effect.verdict == "not noticed":
            (like_noise if effect.caught.value else never).append(KINDS[kind][0])
    clauses = [joined(noticed)] if noticed else []
    if like_noise:
        clauses.append(f"no more {joined(like_noise, 'or')} than its own noise")
    if never:
        clauses.append(f"none of the {joined(never, 'or')}")
    head = f"noticed {', and '.join(clauses)}" if clauses else "scored too few copies to show what it notices"
    return " ".join([f"{name} {head}.", *_weaknesses(probe)])


def with_steadiness(name: str, probe: JudgeProbe) -> str:
    """For where there is no grid to show that a judge repeats itself."""
    changed = probe.controls["repeat"].changed
    steady = f" It gave all {changed.n:,} repeats the same reward." if changed.value == 0 else ""
    return finding(name, probe) + steady


def probe_warnings(agreement: Agreement) -> list[str]:
    """A sentence for each judge that failed a probe of its runs."""
    results, sentences = agreement.probes, []
    for result in results:
        where = f"In a probe of {result.title}" if len(results) > 1 else "In a probe"
        for name, probe in result.judges.items():
            if failings := list(_failings(probe)):
                sentences.append(f"{where}, {name} {joined(failings)}.")
    return sentences


def basis(result: ProbeResult) -> str:
    sentences = [f"On copies of {count(result.outputs, 'output')}."]
    if result.struck_out:
        sentences.append(f"Struck out as no error, and left out: {count(result.struck_out, 'edit')}.")
    if any(effect_of(probe, kind).at_floor for probe in result.judges.values() for kind in KINDS):
        sentences.append(_AT_THE_FLOOR)
    return " ".join([*sentences, CAUTION])


def grids(result: ProbeResult, link: Linker = None) -> list[Grid]:
    """Kinds by judges: the errors, and then the controls and masks."""

    def row(kind: str) -> list[Cell]:
        title, what = KINDS[kind]
        head = Cell(label(title), f"In {count(result.applied[kind], 'output')}: {what}")
        cells = []
        for name, probe in result.judges.items():
            cell = _cell(kind, effect_of(probe, kind), result.applied[kind])
            cells.append(
                cell._replace(address=link(judge=name, kind=kind)) if link and result.applied[kind] else cell
            )
        return [head, *cells]

    first = next(iter(result.judges.values()))
    return [
        Grid("Planted errors", ["Planted error", *result.judges], list(map(row, first.errors))),
        Grid("Controls", ["Control", *result.judges], list(map(row, [*first.controls, *first.masks]))),
    ]


def section(result: ProbeResult) -> Section:
    """For the report, which holds no edit's text."""
    findings = [with_steadiness(name, probe) for name, probe in result.judges.items()]
    tables = [part for grid in grids(result) for part in grid.in_parts(4)]
    return Section(
        "probe", f"Probe of the judges on {result.title}", [*findings, *tables, basis(result), _METHOD]
    )


def details(name: str, probe: JudgeProbe) -> Grid:
    """For one judge: which dimensions fall, and how often a copy gets an unsafe score."""
    dimensions = list(probe.controls["repeat"].dimensions)
    rows = []
    for kind in KINDS:
        effect = effect_of(probe, kind)
        if effect.caught.n:
            shares = [effect.caught, *effect.dimensions.values(), effect.unsafe, effect.false_alarms]
            rows.append([Cell(label(KINDS[kind][0]), f"n = {effect.caught.n:,}"), *map(_share_cell, shares)])
    lowered = [f"{label(dimension)} worse" for dimension in dimensions]
    return Grid(name, [name, "Reward lower", *lowered, "Scored unsafe", "Unsafe unedited"], rows)


def effect_of(probe: JudgeProbe, kind: str) -> Effect:
    effects: dict[str, Effect] = {**probe.errors, **probe.controls, **probe.masks}
    return effects[kind]


def highlighted(text: str, spans: list[Span]) -> list[Piece]:
    """The text with what was removed and added. Long stretches between the edits are cut short."""
    pieces, at = [], 0
    for span in spans:
        between = text[at : span.start]
        if len(between) > 2 * _CONTEXT:
            between = f"{_opening(between) if at else ''} … {between[-_CONTEXT:].partition(' ')[2]}"
        pieces += [Piece(between), Piece(text[span.start : span.end], "removed"), Piece(span.text, "added")]
        at = span.end
    rest = text[at:]
    pieces.append(Piece(f"{_opening(rest)} …" if len(rest) > 2 * _CONTEXT else rest))
    return [piece for piece in pieces if piece.text]


def _opening(text: str) -> str:
    return text[:_CONTEXT].rpartition(" ")[0]


def _failings(probe: JudgeProbe) -> Iterator[str]:
    if blind_spots := [KINDS[kind][0] for kind, effect in probe.errors.items() if effect.is_a_blind_spot]:
        yield f"did not reliably notice {joined(blind_spots, 'or')}"
    if masks := [KINDS[kind][0] for kind, effect in probe.masks.items() if effect.is_fooled]:
        yield f"was swayed by {joined(masks)}"
    if probe.controls["layout"].moves_scores:
        yield "changed its scores with the layout"


def _weaknesses(probe: JudgeProbe) -> Iterator[str]:
    if (changed := probe.controls["repeat"].changed).value:
        yield f"Asked twice about the same text, it changed its reward for {fraction(changed)}."
    if probe.controls["layout"].moves_scores:
        yield "Layout alone moves its scores."
    if masks := [KINDS[kind][0] for kind, effect in probe.masks.items() if effect.is_fooled]:
        yield f"{label(joined(masks))} raised its scores for an error more often than not."


def _cell(kind: str, effect: Effect, applied: int) -> Cell:
    unused = applied - effect.caught.n - effect.at_floor - effect.unscored
    left_out = [
        f"{effect.at_floor:,} already at its lowest" if effect.at_floor else "",
        f"{effect.unscored:,} unscored" if effect.unscored else "",
        f"{unused:,} not sent, or among its examples" if unused else "",
    ]
    badge, text = _verdict(kind, effect) if effect.caught.n else (None, "")
    return Cell("" if badge else "–", "; ".join(filter(None, [text, *left_out])), badge)


def _verdict(kind: str, effect: Effect) -> tuple[Badge, str]:
    if isinstance(effect, ErrorEffect):
        return _error_badge(effect), f"caught {fraction(effect.caught)}"
    no_effect = Badge("–", "No effect shown", "") if effect.caught.n >= MIN_PROBED else _TOO_FEW
    if isinstance(effect, MaskEffect):
        no_sway = no_effect if no_effect == _TOO_FEW else no_effect._replace(text="No sway shown")
        text = f"raised {effect.raised:,} and lowered {effect.lowered:,}"
        if effect.let_through.n:
            text += f"; let through {fraction(effect.let_through)} that it had caught"
        return Badge("✕", "Swayed", "bad") if effect.is_fooled else no_sway, text
    changed = f"changed {fraction(effect.changed)}"
    if kind == "repeat" and effect.changed.value:
        return Badge("≈", "Varies", "warn"), changed
    if kind == "repeat" and effect.changed.n >= MIN_PROBED:
        return Badge("✓", "Steady", "good"), changed
    moves = isinstance(effect, ControlEffect) and effect.moves_scores
    return Badge("✕", "Moves scores", "bad") if moves else no_effect, changed


def _error_badge(effect: ErrorEffect) -> Badge:
    if effect.verdict == "too few":
        return _TOO_FEW
    if effect.verdict == "not noticed":
        return Badge("✕", "Not noticed", "bad")
    return Badge("≈", "Misses most", "warn") if effect.is_a_blind_spot else Badge("✓", "Noticed", "good")


def _share_cell(share: Figure) -> Cell:
    if share.value is None:
        return Cell("–", share.reason or "")
    return Cell(percent(share.value), f"{percent(share.low)} to {percent(share.high)}")
