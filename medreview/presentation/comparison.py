"""The differences between models, as the page, the report and the shell all show them.

An interval is printed beside its own, unadjusted p, so that the two always agree. Holm's adjustment decides
only the words: a difference is "clear" when it survives it, and no sentence claims any other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from medreview.analysis.comparison import MOST_PAIRED, MOST_RUNS, Comparison, Differences, Pair
from medreview.analysis.likeness import pairing_cautions
from medreview.presentation.sections import Cell, Grid
from medreview.records import dimension_key
from medreview.render.charts import Plot, PlotRow
from medreview.render.html import label
from medreview.render.words import estimate, interval, p_value
from medreview.stats.comparison import Contrast
from medreview.stats.ppi import UNKNOWN_SELECTION
from medreview.stats.thresholds import ALPHA, MIN_DIALOGUES
from medreview.text import count, joined, listing

HOW_TO_READ = (
    "Each 95% interval and its p are for that one comparison. A difference is called clear only if it also "
    "survives Holm's adjustment for all the comparisons among the models chosen."
)


@dataclass(frozen=True)
class Card:
    """One finding. Its parts are shown in this order."""

    title: str
    findings: list[str]
    cautions: Sequence[str] = ()
    chart: Plot | None = None
    table: Grid | None = None
    notes: Sequence[str] = ()


def cards(comparison: Comparison) -> list[Card]:
    """Every pair of a few models. Of many, only the leader against each of the others."""
    entries = comparison.leaderboard
    names = {entry.id: entry.name for entry in entries}
    if not comparison.pairs:
        finding = f"No differences were tested, since there are over {MOST_PAIRED} models. Choose fewer."
        return [Card("Differences", [finding])]
    if len(entries) > MOST_RUNS:
        return [_leader_card(comparison.pairs, names)]
    # The models of an import may meet on few dialogues or none. That is said once, not for every pair.
    parts = {entry.id for entry in entries if not entry.is_whole_run}
    thin = [
        pair
        for pair in comparison.pairs
        if pair.shared_items < MIN_DIALOGUES and {pair.first, pair.second} <= parts and not pair.unpaired_ids
    ]
    if len(thin) == 1:
        thin = []
    shown = [card for pair in comparison.pairs if pair not in thin for card in pair_cards(pair, names)]
    return [*shown, _thin_card(thin, len(comparison.pairs))] if thin else shown


def pair_cards(pair: Pair, names: dict[str, str]) -> list[Card]:
    """The pair's card. A second follows where one of the two judged itself."""
    first, second = names[pair.first], names[pair.second]
    title = f"{first} against {second}"
    if pair.unpaired_ids and not pair.shared_items:
        return [Card(title, [f"{first} and {second} were not compared."], _pairing_cautions(pair))]
    if not pair.shared_items:
        finding = (
            f"{first} and {second} share no item, so they cannot be compared. Items pair by their input: "
            "run both on the same data, or import both with their inputs."
        )
        return [Card(title, [finding])]
    findings = [_reward_finding(pair, first, second), *_clinicians_findings(pair, first, second)]
    notes = [_basis(pair, first, second), HOW_TO_READ]
    if taught := max((cell.clinicians.taught for cell in pair.dimensions.values()), default=0):
        notes.append(
            f"The clinicians' differences leave out {count(taught, 'rated dialogue')} that taught a judge."
        )
    if pair.prompt_unknown:
        notes.append("Whether the two had the same prompt is unknown, since an import does not say.")
    card = Card(title, findings, _cautions(pair), _chart(pair), _table(pair), notes)
    if not (rest := pair.without_own_judges):
        return [card]

    title = f"{title}, without {listing(pair.own_judges)}"
    if not rest.judges:
        return [card, Card(title, ["No other judge scored both. Add one to each."])]
    return [card, Card(title, [_reward_finding(rest, first, second)], table=_table(rest))]


def clinicians_choice(comparison: Comparison) -> str | None:
    """Which model is clearly ahead of every other on some dimension, and clearly behind none on any.

    None where no difference by clinicians could be tested.
    """
    pairs = comparison.pairs
    if all(cell.clinicians.p is None for pair in pairs for cell in pair.dimensions.values()):
        return None
    for entry in comparison.leaderboard:
        sides = [(pair, 1) for pair in pairs if pair.first == entry.id]
        sides += [(pair, -1) for pair in pairs if pair.second == entry.id]
        if any(_clear_leads(pair, -sign) for pair, sign in sides):
            continue
        leads = [{dimension_key(name) for name in _clear_leads(pair, sign)} for pair, sign in sides]
        ahead = [
            name for name in entry.summary.dimensions if all(dimension_key(name) in keys for keys in leads)
        ]
        if ahead:
            others = "the other model" if len(sides) == 1 else "each of the other models"
            where = joined([label(name).lower() for name in ahead])
            caution = "" if all(pair.blind for pair, _ in sides) else " Some ratings were not blind."
            return f"Clinicians rate {entry.name} clearly better than {others} on {where}.{caution}"
    return "Clinicians' ratings do not show one model to be ahead of the rest."


def is_rated_by_clinicians(pair: Pair) -> bool:
    return any(cell.clinicians.difference.value is not None for cell in pair.dimensions.values())


def _is_clear(contrast: Contrast) -> bool:
    return contrast.p is not None and contrast.p < ALPHA


def _size(contrast: Contrast) -> str:
    return estimate(contrast.difference).removeprefix("−")


def _reward_finding(differences: Differences, first: str, second: str) -> str:
    reward = differences.reward
    if reward.difference.value is None:
        reason = reward.difference.reason if differences.judges else "they share no judge"
        return f"{first} and {second} have no rewards to compare: {reason}."
    if reward.p is None:
        return (
            f"Too few shared dialogues to tell {first} from {second}: "
            f"a test needs {MIN_DIALOGUES}, and they have {reward.difference.n}."
        )
    if not _is_clear(reward):
        return f"No clear difference in reward between {first} and {second}. That does not show them equal."
    higher, lower = (first, second) if reward.difference.value > 0 else (second, first)
    return f"{higher} has a higher reward than {lower}, by {_size(reward)}."


def _clinicians_findings(pair: Pair, first: str, second: str) -> list[str]:
    if all(cell.clinicians.p is None for cell in pair.dimensions.values()):
        if is_rated_by_clinicians(pair):
            return ["Clinicians rated both, but on too few dialogues to confirm a difference."]
        return ["This is not confirmed by clinicians."] if pair.reward.difference.n else []
    findings = []
    for name, sign in ((first, 1), (second, -1)):
        leads = [
            f"{label(dimension).lower()} (by {_size(pair.dimensions[dimension].clinicians)})"
            for dimension in _clear_leads(pair, sign)
        ]
        if leads:
            findings.append(f"Clinicians rate {name} better on {listing(leads)}.")
    return findings or ["Clinicians find no clear difference on any dimension."]


def _clear_leads(pair: Pair, sign: int) -> list[str]:
    """The dimensions on which clinicians clearly prefer the first model (`sign` 1) or the second (-1)."""
    return [
        name
        for name, cell in pair.dimensions.items()
        if _is_clear(cell.clinicians)
        and (sign * (cell.clinicians.difference.value or 0) > 0) == cell.higher_is_better
    ]


def _pairing_cautions(pair: Pair) -> list[str]:
    return pairing_cautions(pair.paired_by_id, pair.unpaired_ids, pair.other_references)


def _cautions(pair: Pair) -> list[str]:
    cautions = _pairing_cautions(pair)
    if pair.unlike:
        cautions.append(f"Not like for like: they differ in {listing(pair.unlike)}.")
    if pair.namesakes:
        cautions.append(
            f"Each run has its own version of {listing(pair.namesakes)}, with another prompt or other "
            "settings, so those scores are not compared."
        )
    if not pair.judges and "judges" in pair.unlike:
        cautions.append(
            "These runs share no judge. Add one and the same judge to both, with Add judges on each run's "
            "page or with `medreview judge`, then compare them again."
        )
    if pair.own_judges:
        cautions.append(f"{listing(pair.own_judges)} judged its own outputs, and models favour themselves.")
    if not pair.blind:
        cautions.append("Not blind: some ratings came after the rater had seen the judges or the key.")
    return cautions


def _basis(pair: Pair, first: str, second: str) -> str:
    basis = f"{first} minus {second}, dialogue by dialogue, on {count(pair.shared_items, 'shared item')}"
    if pair.unshared_items:
        basis += f" ({pair.unshared_items:,} left out)"
    return f"{basis}, judged by {listing(pair.judges)}." if pair.judges else f"{basis}."


def _chart(pair: Pair) -> Plot | None:
    """The dimensions, in points of their scales. Without any, the reward."""
    rows = []
    for name, cell in pair.dimensions.items():
        rows.append(PlotRow(f"{label(name)}, by judges", cell.judges.difference, is_reference=True))
        rows.append(PlotRow(f"{label(name)}, by clinicians", cell.clinicians.difference))
    rows = [row for row in rows if row.figure.value is not None]
    if not rows and pair.reward.difference.value is not None:
        rows = [PlotRow("Reward", pair.reward.difference)]
    if not any(row.figure.low is not None for row in rows):
        return None
    ends = [abs(end or 0) for _, figure, _ in rows for end in (figure.value, figure.low, figure.high)]
    reach = 0.5 if max(ends) <= 0.5 else ceil(max(ends))
    return Plot(rows, -reach, reach, rule=0)


def _table(differences: Differences) -> Grid | None:
    rows = []
    if differences.reward.difference.n:
        rows.append([Cell("Reward"), *_cells(differences.reward), Cell(), Cell()])
    for name, cell in differences.dimensions.items():
        if cell.judges.difference.n or cell.clinicians.difference.n:
            rows.append([Cell(label(name)), *_cells(cell.judges), *_cells(cell.clinicians)])
    if not rows:
        return None
    headers = ["Score", "Difference", "p", "By clinicians", "p, by clinicians"]
    # Why the clinicians have no figure is worth a column only once they have begun to rate.
    reasons = [cell.clinicians.difference for cell in differences.dimensions.values()]
    if any(figure.n or figure.reason == UNKNOWN_SELECTION for figure in reasons):
        return Grid("Differences", headers, rows)
    return Grid("Differences", headers[:3], [row[:3] for row in rows])


def _cells(contrast: Contrast) -> tuple[Cell, Cell]:
    """The difference with its interval, then its p with what Holm's adjustment makes of it."""
    figure = contrast.difference
    if figure.value is None:
        return Cell(estimate(figure), figure.reason or ""), Cell()
    text = estimate(figure, signed=True)
    if figure.low is not None:
        text += f" ({interval(figure, signed=True)})"
    difference = Cell(text, f"{contrast.wins} better, {contrast.ties} tied, {contrast.losses} worse")
    if contrast.unadjusted_p is None:
        return difference, Cell(p_value(None), "too few to test")
    if _is_clear(contrast):
        verdict = "clear"
    elif contrast.unadjusted_p < ALPHA:
        verdict = "not clear once adjusted"
    else:
        verdict = "not clear"
    return difference, Cell(p_value(contrast.unadjusted_p), verdict)


def _thin_card(thin: list[Pair], pairs: int) -> Card:
    finding = (
        f"{len(thin)} of the {pairs} pairs of models share too few dialogues to test: at most "
        f"{max(pair.shared_items for pair in thin)}, where a test needs {MIN_DIALOGUES}. "
        "To compare models, have them answer the same dialogues."
    )
    return Card("Pairs that cannot be tested", [finding])


def _leader_card(pairs: list[Pair], names: dict[str, str]) -> Card:
    """`names` is in the leaderboard's order."""
    leader, *others = names
    by_models = {frozenset((pair.first, pair.second)): pair for pair in pairs}
    rows, ahead_of, cautions = [], 0, []
    for other in others:
        pair = by_models[frozenset((leader, other))]
        sign = 1 if pair.first == leader else -1
        reward = pair.reward if sign == 1 else pair.reward.reversed()
        ahead_of += _is_clear(reward) and (reward.difference.value or 0) > 0
        cautions += _cautions(pair)
        rows.append([Cell(names[other]), *_cells(reward), _preferences(pair, sign)])
    finding = (
        f"{names[leader]} has a clearly higher reward than {ahead_of} of the other {len(others)} models."
    )
    has_rewards = any(pair.reward.difference.n for pair in pairs)
    return Card(
        title=f"{names[leader]} against each of the others",
        findings=[finding if has_rewards else "The models have no rewards to compare."],
        cautions=list(dict.fromkeys(cautions)),
        table=Grid(
            "Differences", ["Against", "Lead in reward", "p", f"Clinicians rate {names[leader]}"], rows
        ),
        notes=[f"All {len(pairs)} pairs of models were tested. {HOW_TO_READ}"],
    )


def _preferences(pair: Pair, sign: int) -> Cell:
    if all(cell.clinicians.p is None for cell in pair.dimensions.values()):
        return Cell("Not confirmed by clinicians")
    verdicts = [
        f"{word} on {listing(label(name).lower() for name in leads)}."
        for word, leads in (("Better", _clear_leads(pair, sign)), ("Worse", _clear_leads(pair, -sign)))
        if leads
    ]
    return Cell(" ".join(verdicts) or "No clear difference")
