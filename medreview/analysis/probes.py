"""What a run's probe found: each judge's scores for the copies, set against their twins."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medreview.judging.edits import CONTROLS, ERRORS, MASKS
from medreview.records import TWIN, Judge, Judgment, Output, ProbeCopy, ProbeJudge, Record, Run, RunJudge
from medreview.scoring.matrix import codes, judge_rewards
from medreview.stats.arrays import BoolArray
from medreview.stats.probes import ControlEffect, ErrorEffect, MaskEffect, Probed, Scored
from medreview.store import output_queries, probe_queries, run_queries
from medreview.store.database import Database


class JudgeProbe(Record):
    id: str
    errors: dict[str, ErrorEffect]
    controls: dict[str, ControlEffect]
    masks: dict[str, MaskEffect]


class ProbeResult(Record):
    run: str
    title: str
    outputs: int
    # For each kind, the outputs that it applied to, less those that a lead struck out.
    applied: dict[str, int]
    struck_out: int
    judges: dict[str, JudgeProbe]


class ShownEdit(Record):
    made: ProbeCopy
    input: str
    # The twin's text, to which the copy's spans refer.
    text: str
    of_twin: Judgment | None
    of_copy: Judgment | None
    # For a mask, the judgment of the same error without it.
    of_unmasked: Judgment | None
    # None unless both have a full score.
    caught: bool | None
    # It is in no figure: its twin is at the lowest reward, or the judge holds it among its examples.
    is_left_out: bool


@dataclass(frozen=True)
class _Copies:
    """Those that count, with a row for each output that has been probed."""

    run: Run
    parents: list[str]
    dialogues: list[str]
    by_kind: dict[str, dict[str, ProbeCopy]]

    def ids(self, kind: str) -> list[str | None]:
        of_kind = self.by_kind.get(kind, {})
        return [of_kind[parent].id if parent in of_kind else None for parent in self.parents]

    def unmasked_ids(self, kind: str) -> list[str | None]:
        of_kind = self.by_kind.get(kind, {})
        return [of_kind[parent].unmasked if parent in of_kind else None for parent in self.parents]


def probe_result(db: Database, run: Run, judge_ids: Sequence[str] | None = None) -> ProbeResult | None:
    """Of all its judges or only of these, on the outputs whose copies any was sent.

    None if there is no judge.
    """
    judges = [judge for judge in judges_probed(db, run) if judge_ids is None or judge.id in judge_ids]
    if not judges:
        return None
    dialogue_of = probe_queries.dialogues_of_parents(db, run.id, [judge.id for judge in judges])
    made = db.find(ProbeCopy, "id", run=run.id, parent=list(dialogue_of))
    struck = {copy.id for copy in made if copy.struck_out}
    by_kind: dict[str, dict[str, ProbeCopy]] = {}
    for copy in made:
        if struck.isdisjoint([copy.id, copy.unmasked]):
            by_kind.setdefault(copy.kind, {})[copy.parent] = copy
    copies = _Copies(run, list(dialogue_of), list(dialogue_of.values()), by_kind)
    applied = Counter({kind: len(of_kind) for kind, of_kind in by_kind.items()})
    return ProbeResult(
        run=run.id,
        title=run.title,
        outputs=len(dialogue_of),
        applied={kind: applied[kind] for kind in (*ERRORS, *CONTROLS, *MASKS)},
        struck_out=len(struck),
        judges={judge.name: _of_judge(db, copies, judge.id) for judge in judges},
    )


def judges_probed(db: Database, run: Run) -> list[RunJudge]:
    """A judge that the run has too goes by the run's name for it.

    Any other gets a suffix if its name is taken, so that a reader cannot mistake it for one of the run's.
    """
    names_in_run = {judge.id: judge.name for judge in run.judges}
    taken = set(names_in_run.values())
    judges: list[RunJudge] = []
    for judge in db.find(ProbeJudge, "position", run=run.id):
        if judge.id in names_in_run:
            name = names_in_run[judge.id]
        else:
            name = judge.name
            while name in taken:
                name += " (as probed)"
            taken.add(name)
        judges.append(judge.but(name=name, spec=judge.spec.but(name=name)))
    return judges


def results_of_judge(db: Database, judge_id: str) -> list[ProbeResult]:
    """Each with this judge alone, and the newest run first."""
    runs = run_queries.find_runs(db, id=[judge.run for judge in db.find(ProbeJudge, id=judge_id)])
    return list(filter(None, (probe_result(db, run, [judge_id]) for run in runs)))


def shown_edits(db: Database, run: Run, judge_id: str, kind: str) -> list[ShownEdit]:
    """Those that the judge missed come first."""
    made = db.find(ProbeCopy, "id", run=run.id, kind=kind)
    twins = {twin.parent: twin.id for twin in db.find(ProbeCopy, run=run.id, kind=TWIN)}
    ids = [*(copy.id for copy in made), *(copy.unmasked for copy in made if copy.unmasked), *twins.values()]
    judgments = {judgment.output: judgment for judgment in db.find(Judgment, judge=judge_id, output=ids)}
    texts = {twin.id: twin.text for twin in db.find(Output, id=list(twins.values()))}
    inputs = {case.output.id: case.item.input for case in output_queries.get_cases(db, list(twins))}
    scores = {output: judgment.scores for output, judgment in judgments.items()}
    of_copies = _scored(run, scores, [copy.id for copy in made])
    of_twins = _scored(run, scores, [twins[copy.parent] for copy in made])
    is_known = ~np.isnan(of_copies.rewards + of_twins.rewards)
    held = _held_as_examples(db, run, judge_id)
    edits = [
        ShownEdit(
            made=copy,
            input=inputs[copy.parent],
            text=texts[twins[copy.parent]],
            of_twin=judgments.get(twins[copy.parent]),
            of_copy=judgments.get(copy.id),
            of_unmasked=judgments.get(copy.unmasked or ""),
            caught=bool(caught) if known else None,
            is_left_out=copy.id in held or (at_floor and kind not in CONTROLS),
        )
        for copy, caught, known, at_floor in zip(
            made, of_copies.lower_than(of_twins), is_known, of_twins.at_floor(run.task.rubric), strict=True
        )
    ]
    return sorted(edits, key=lambda edit: (edit.is_left_out, edit.caught is not False))


def _of_judge(db: Database, copies: _Copies, judge_id: str) -> JudgeProbe:
    run, scores = copies.run, probe_queries.scores_by(db, copies.run.id, judge_id)
    for copy_id in _held_as_examples(db, run, judge_id):
        scores.pop(copy_id, None)

    def of_kind(kind: str) -> tuple[Scored, BoolArray]:
        ids = copies.ids(kind)
        return _scored(run, scores, ids), np.array([copy_id in scores for copy_id in ids], bool)

    probed = Probed(run.task.rubric, codes(copies.dialogues), of_kind(TWIN)[0], of_kind("repeat")[0])
    return JudgeProbe(
        id=judge_id,
        errors={kind: probed.error(*of_kind(kind)) for kind in ERRORS},
        controls={kind: probed.control(*of_kind(kind)) for kind in CONTROLS},
        masks={
            kind: probed.mask(*of_kind(kind), _scored(run, scores, copies.unmasked_ids(kind)))
            for kind in MASKS
        },
    )


def _held_as_examples(db: Database, run: Run, judge_id: str) -> set[str]:
    """A judge that has a copy's dialogue among its examples is not blind to the edit."""
    recipe = db.get(Judge, id=judge_id)
    inputs = [example.input for example in recipe.examples] if recipe else []
    return {copy for text in inputs for copy in probe_queries.copies_with_input(db, run.id, text)}


def _scored(run: Run, scores: dict[str, dict[str, float]], ids: Sequence[str | None]) -> Scored:
    names = [dimension.name for dimension in run.task.rubric.dimensions]
    rows = [[scores.get(copy_id or "", {}).get(name, np.nan) for name in names] for copy_id in ids]
    table = np.array(rows, float).reshape(len(ids), len(names))
    return Scored(table, judge_rewards(table, run.task.rubric))
