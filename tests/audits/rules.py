"""The rules of audits in plain Python, with no thought for speed, to hold the SQL against."""

from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from medreview.audits.queue import Units
from medreview.audits.shares import Workload
from medreview.records import Item, Output, Rating, SampleEntry, Unblinding
from medreview.store.run_queries import get_run


@dataclass
class PlainEntry:
    """An entry to rate, with the names of those who have been there."""

    position: int
    unit: int
    output: str
    dialogue: str
    overlap_draw: float
    status: str
    rated: set = field(default_factory=set)
    blind: set = field(default_factory=set)
    skipped: set = field(default_factory=set)
    in_order: set = field(default_factory=set)

    def awaits(self, rater):
        return self.status == "ok" and rater not in self.rated | self.skipped


def target_raters(audit, entry):
    if entry.overlap_draw >= audit.overlap:
        return 1
    return min(audit.overlap_raters, len(audit.raters)) if audit.raters else audit.overlap_raters


def minimum_raters(audit, entry):
    return target_raters(audit, entry) if audit.raters else 1


def units(entries):
    return [list(unit) for _, unit in groupby(entries, key=lambda entry: entry.unit)]


def team(db, audit):
    return set(audit.raters) or {rating.rater for rating in db.find(Rating, run=audit.runs) if rating.audit}


def entries_of(db, audit, raters, running):
    """`running` has the ids of the runs that are still being written."""
    statuses = {output.id: output.status for output in db.find(Output)}
    entries = {}
    for row in db.find(SampleEntry, "position", audit=audit.id, unit=range(audit.size)):
        status = statuses.get(row.output, "pending" if row.run in running else "unwritten")
        entries[row.output] = PlainEntry(
            row.position, row.unit, row.output, row.dialogue, row.overlap_draw, status
        )
    for rating in db.find(Rating):
        if rating.rater in raters and (entry := entries.get(rating.output)):
            (entry.rated if rating.skip_reason is None else entry.skipped).add(rating.rater)
            if rating.skip_reason is None and rating.blind:
                entry.blind.add(rating.rater)
            if (rating.audit, rating.queue) == (audit.id, "sample"):
                entry.in_order.add(rating.rater)
    return list(entries.values())


def unblinded_outputs(db, audit, **whose):
    seen = {unblinding.output for unblinding in db.find(Unblinding, **whose)}
    if not get_run(db, audit.runs[0]).task.has_answer_key:
        return seen
    dialogue_of = {(item.run, item.position): item.dialogue for item in db.find(Item)}
    questions = {dialogue_of[output.run, output.item] for output in db.find(Output) if output.id in seen}
    return {entry.output for entry in db.find(SampleEntry) if entry.dialogue in questions}


def units_for(audit, entries, rater, holds, unblinded, drafts):
    rows = list(_each_unit(audit, entries, rater, holds, unblinded, drafts))
    return Units(*map(np.array, zip(*rows, strict=True)))


def _each_unit(audit, entries, rater, holds, unblinded, drafts):
    for unit in units(entries):
        to_visit = [entry for entry in unit if entry.awaits(rater)]
        is_open = rater in holds and holds[rater].unit == unit[0].unit
        others = [name for name, hold in holds.items() if name != rater and hold.dialogue == unit[0].dialogue]
        yield Units(
            is_begun=is_open or any(rater in e.rated & e.in_order or e.position in drafts for e in unit),
            is_unblinded=any(entry.output in unblinded for entry in to_visit),
            short_of_target=max((target_raters(audit, e) - len(e.blind) for e in to_visit), default=0),
            short_of_minimum=max((minimum_raters(audit, e) - len(e.rated) for e in to_visit), default=0),
            holders=sum(any(entry.awaits(other) for entry in unit) for other in others),
            to_visit=len(to_visit),
            rated=sum(rater in entry.rated for entry in unit),
            pending=sum(entry.status == "pending" for entry in unit),
            first=to_visit[0].position if to_visit else -1,
        )


def workload(audit, entries, holds):
    taken, vacancies, can_fill = dict.fromkeys(audit.raters, 0), [], []
    for unit in units(entries):
        ratable = [entry for entry in unit if entry.status in ("ok", "pending")]
        short = [entry for entry in ratable if len(entry.rated) < minimum_raters(audit, entry)]
        lacking = max((minimum_raters(audit, entry) - len(entry.rated) for entry in short), default=0)
        able = set()
        for rater in audit.raters:
            unvisited = [entry for entry in ratable if rater not in entry.rated | entry.skipped]
            could_help = any(entry in short for entry in unvisited)
            if unvisited and rater in holds and holds[rater].unit == unit[0].unit:
                taken[rater] += 1
                lacking -= could_help
            elif could_help:
                able.add(rater)
            elif not unvisited:
                taken[rater] += any(rater in entry.rated for entry in unit)
        vacancies.append(max(lacking, 0))
        can_fill.append([rater in able and lacking > 0 for rater in audit.raters])
    return Workload(np.array(list(taken.values())), np.array(vacancies), np.array(can_fill).T)


def deal(audit, workload):
    """One by one, to whoever has the fewest."""
    rows = [row for row, rater in enumerate(audit.raters) if rater not in audit.excused]
    dealt = [0] * len(audit.raters)
    for unit, vacancies in enumerate(workload.vacancies):
        for _ in range(min(vacancies, workload.can_fill[rows, unit].sum())):
            with_room = [row for row in rows if dealt[row] < workload.can_fill[row].sum()]
            dealt[min(with_room, key=lambda row: workload.taken[row] + dealt[row])] += 1
    return dealt


def random_sample(audit, entries, unblinded):
    begun = {rater for entry in entries for rater in entry.in_order} - set(audit.excused)
    furthest = max((entry.unit for entry in entries if entry.in_order), default=-1)

    def is_hole(entry):
        if entry.rated or entry.status not in ("ok", "pending") or (entry.skipped and entry.skipped >= begun):
            return False
        if not audit.closed or entry.unit > furthest:
            return True
        return entry.output in unblinded and not entry.skipped

    sample = set()
    for unit in units(entries):
        if any(map(is_hole, unit)):
            break
        sample |= {entry.output for entry in unit if entry.rated}
    return sample


def roles(ratings, sample, minimums):
    """The ids of the ratings that are counted and set apart, and the outputs skipped as harmful."""
    effective, last = {}, {}
    for rating in sorted(ratings, key=lambda rating: rating.revision):
        key = rating.output, rating.rater
        last[key] = rating
        if rating.skip_reason is None and (rating.blind or key not in effective or not effective[key].blind):
            effective[key] = rating
    hand_picked = {r.id for r in ratings if r.queue == "hunt" and r.output not in sample}
    in_order = [rating for rating in effective.values() if rating.id not in hand_picked]
    counted = set()
    for rating in in_order:
        blind = sum(other.blind for other in in_order if other.output == rating.output)
        if rating.blind or rating.counted_at_source or blind < minimums.get(rating.output, 1):
            counted.add(rating.id)
    set_apart = {rating.id for rating in effective.values()} & hand_picked
    flags = [r for r in last.values() if r.skip_reason and r.harm and r.blind and r.id not in hand_picked]
    return counted, set_apart, {rating.output for rating in flags}
