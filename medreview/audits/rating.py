"""One rater at work in one audit. Nothing that leaves here names a model or holds a judge's score.

`next` takes an output from the session's queue and holds its dialogue. While the rater reads, the page sends
drafts, and the last is kept. `save` appends a rating and drops the draft, in one write. A draft of an output
that is already rated is an unsaved change. `next` returns to that first, until it is saved or discarded,
since the rater may believe that it counts.

A save names the position that its page showed, so an old tab saves to the right output, and it needs no
hold: a late rating is still a rating. Saving the same form again does nothing, which makes a double click
or a retry safe. Saving another form appends a revision. A revision keeps the audit and the queue of the
rating before it, since those say how the output was chosen. Whether it is blind is asked afresh.

Example. Ann saves a 5 (revision 0, blind), is shown the judges, goes back and saves a 2 (revision 1, not
blind). Both are stored, and `counting` uses the 5.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from medreview.audits import forms
from medreview.audits.drafts import Drafts
from medreview.audits.flagged import FlaggedOutput, flagged_outputs
from medreview.audits.holds import Hold, Holds
from medreview.audits.queue import QueueState, choose_next, units_for
from medreview.audits.rating_page import Assignment, RatingPage
from medreview.audits.shares import share_of, workload_of
from medreview.audits.standing import Standings
from medreview.errors import MedreviewError, NotAllowed
from medreview.records import (
    FLAGGED_QUEUE,
    SAMPLE_QUEUE,
    Audit,
    AuditQueue,
    Draft,
    Output,
    Rating,
    RatingForm,
    RunRow,
    SampleEntry,
    TaskSpec,
    now,
)
from medreview.store import audit_queries, output_queries, queue_queries, rating_queries
from medreview.store.changes import insert
from medreview.store.database import Database
from medreview.text import digest

# A draft gives way only to work that is later by more than this. On a bad network, work that was entered
# first can arrive this much later, and would then pass for the newer.
LONGEST_JOURNEY = timedelta(minutes=1)


@dataclass
class RaterSession:
    """Lives for one request."""

    db: Database
    holds: Holds
    standings: Standings
    drafts: Drafts
    audit: Audit
    rater: str
    # The names under which this person may have opened outputs.
    identities: list[str]
    queue: AuditQueue = SAMPLE_QUEUE

    @cached_property
    def task(self) -> TaskSpec:
        return audit_queries.task_of(self.db, self.audit)

    @cached_property
    def unblinded(self) -> frozenset[int]:
        """The positions of the entries that this person is not blind to."""
        return audit_queries.unblinded_positions(self.db, self.audit.id, tuple(self.identities))

    def next(self) -> RatingPage:
        drafts, unblinded = self._drafts(), self.unblinded
        if drafts and not self.audit.closed and (changed := self.unsaved_changes()):
            return self.revisit(changed[0])
        flagged = flagged_outputs(self.db, self.audit) if self.queue == FLAGGED_QUEUE else []
        with self.holds.choosing:
            holds = self.holds.of(self.audit.id)
            state = self._state_in_order(holds, drafts, unblinded)
            if self.queue == FLAGGED_QUEUE:
                state = self._state_among_flagged(state, flagged, holds)
            if state.position is None or self.audit.closed:
                self.holds.release(self.audit.id, self.rater)
                return self._page(state, None)
            entry = self.entry(state.position)
            # For a flagged output, reserve only the dialogue. Reserving its unit would make that "begun",
            # move a suspect output to the front of the random order, and bias the sample.
            unit = entry.unit if self.queue == SAMPLE_QUEUE else None
            self.holds.take(self.audit.id, self.rater, entry.dialogue, unit)
        return self._page(state, self._assignment(entry, drafts, None))

    def back(self, position: int | None) -> RatingPage:
        """The output that this rater visited before the one at `position`."""
        visited = rating_queries.history(self.db, self.audit.id, self.rater)
        earlier = visited[: visited.index(position)] if position in visited else visited
        if not earlier:
            raise MedreviewError("There is no earlier output to go back to.")
        return self.revisit(earlier[-1])

    def revisit(self, position: int) -> RatingPage:
        entry = self.entry(position)
        latest = self.latest(entry)
        if latest is None:
            raise NotAllowed("You have not been to that output yet. Reload the page.")
        return self._page(self.state(), self._assignment(entry, self._drafts(), latest))

    def unsaved_changes(self) -> list[int]:
        """Their positions."""
        drafts = sorted(self._drafts().items())
        return [
            position for position, draft in drafts if _changes(draft.form, self.latest(self.entry(position)))
        ]

    def state(self) -> QueueState:
        """Where the rater stands in the random order. This takes no hold."""
        return self._state_in_order(self.holds.of(self.audit.id), self._drafts(), self.unblinded)

    def keep_draft(self, position: int, form: RatingForm, waited: timedelta) -> bool:
        """`waited` is how long the browser has held it. False if later work on the output stays instead."""
        forms.check_size(form)
        self.holds.renew(self.audit.id, self.rater)
        entry, entered = self.entry(position), now() - waited
        if waited > LONGEST_JOURNEY and self._has_work_after(entry, entered + LONGEST_JOURNEY):
            return False
        self.drafts.keep(
            Draft(
                audit=self.audit.id,
                rater=self.rater,
                position=position,
                queue=self.queue,
                form=form,
                entered=entered,
            )
        )
        # A draft can arrive after its own save, and must not come back as unsaved work. It then repeats the
        # rating, or has fewer scores than the rating has. Look only now, lest the save slip in between.
        latest = self.latest(entry)
        if latest and (latest.form == form or len(form.scores) < len(latest.scores)):
            self.drop_draft(position)
        return True

    def save(self, position: int, form: RatingForm, seconds: float | None) -> bool:
        """Whether this changed an earlier rating."""
        forms.check_complete(form, self.task.rubric)
        entry = self.entry(position)
        # Read the output before taking the lock, which every other rater's save waits for. A written output
        # changes only when its run is read again or deleted, and both of those write the run too.
        runs_version = self.db.version_of(RunRow)
        self._check_output(entry, form)
        with self.db.lock:
            if self.db.version_of(RunRow) != runs_version:
                self._check_output(entry, form)
            latest = self.latest(entry)
            if latest and latest.form == form:
                self.drop_draft(position)
                self.db.wait_until_safe()
                return False
            had_rated = latest is not None and latest.skip_reason is None
            if audit_queries.get_audit(self.db, self.audit.id).closed:
                raise MedreviewError(
                    "This audit has been closed, so the rating was not saved. Ask the lead to reopen it."
                )
            if had_rated and form.skip_reason is not None:
                raise MedreviewError(
                    "You have already rated this output. Change the scores instead of skipping it."
                )
            rating = self._rating(entry, form, seconds, latest)
            with (
                self.standings.adding(rating),
                self.drafts.dropping(self.audit.id, self.rater, position) as no_draft,
            ):
                self.db.write(insert([rating]), no_draft)
        return had_rated

    def entry(self, position: int) -> SampleEntry:
        if entry := audit_queries.find_entry(self.db, self.audit.id, position):
            return entry
        raise NotAllowed("That output is not in this audit. Reload the page.")

    def latest(self, entry: SampleEntry) -> Rating | None:
        """This rater's last rating or skip of the output, in any audit, spelled as this audit's form is."""
        if self.standings.of(self.audit.id).is_new_to(self.rater, entry.output):
            return None
        revisions = self.db.find(Rating, output=entry.output, rater=self.rater)
        latest = max(revisions, key=lambda rating: rating.revision, default=None)
        return latest and latest.but(scores=self.task.rubric.respelled(latest.scores))

    def _has_work_after(self, entry: SampleEntry, moment: datetime) -> bool:
        rating, draft = self.latest(entry), self._drafts().get(entry.position)
        if rating and rating.created > moment:
            return True
        return bool(draft and draft.entered and draft.entered > moment)

    def _check_output(self, entry: SampleEntry, form: RatingForm) -> None:
        output = self.db.get(Output, id=entry.output)
        if output is None or output.status != "ok":
            raise MedreviewError("This output cannot be rated. Reload the page.")
        if form.marks:
            source, text, _ = output_queries.texts(self.db, entry.output)
            forms.check_marks(form.marks, source=source, output=text)

    def drop_draft(self, position: int) -> None:
        with self.drafts.dropping(self.audit.id, self.rater, position) as no_draft:
            self.db.write(no_draft, durable=False)

    def _state_in_order(
        self, holds: dict[str, Hold], drafts: dict[int, Draft], unblinded: frozenset[int]
    ) -> QueueState:
        # A draft from the flagged queue must not bring its output to the front of the random order.
        begun = [position for position, draft in drafts.items() if draft.queue == SAMPLE_QUEUE]
        standing = self.standings.of(self.audit.id)
        units = units_for(
            self.db, self.audit, standing, self.rater, holds=holds, drafts=begun, unblinded=unblinded
        )
        if not self.audit.raters:
            return choose_next(self.audit, units, None)
        begun_units = units.is_begun & (units.pending == 0)
        workload = workload_of(self.db, self.audit, standing, holds, {self.rater: begun_units})
        return choose_next(self.audit, units, share_of(self.audit, workload, self.rater))

    def _state_among_flagged(
        self, in_order: QueueState, flagged: list[FlaggedOutput], holds: dict[str, Hold]
    ) -> QueueState:
        """Next is the worst output that nobody has rated or has open, and that this rater has not skipped."""
        dealt_with = rating_queries.rated_outputs(self.db, self.audit.runs, or_skipped_by=self.rater)
        held_dialogues = {hold.dialogue for rater, hold in holds.items() if rater != self.rater}
        waiting = [candidate for candidate in flagged if candidate.output not in dealt_with]
        free = [candidate for candidate in waiting if candidate.dialogue not in held_dialogues]
        position = free[0].position if free else None
        return QueueState(position, in_order.done, len(free), len(waiting) - len(free), in_order.unwritten)

    def _rating(
        self, entry: SampleEntry, form: RatingForm, seconds: float | None, latest: Rating | None
    ) -> Rating:
        if latest:
            revision, audit_id, queue = latest.revision + 1, latest.audit, latest.queue
        else:
            # The random order offers nothing beyond the audit's size, so such an output was picked by hand.
            queue = self.queue if entry.unit < self.audit.size else FLAGGED_QUEUE
            revision, audit_id = 0, self.audit.id
        # A rating is stored as its own run spells the dimensions, which may not be as the first run does.
        scores = audit_queries.task_of_run(self.db, entry.run).rubric.respelled(form.scores)
        return Rating(
            **dict(form.but(scores=scores)),
            id=digest(entry.output, self.rater, revision),
            run=entry.run,
            output=entry.output,
            rater=self.rater,
            revision=revision,
            audit=audit_id,
            queue=queue,
            blind=entry.position not in self.unblinded,
            seconds=seconds,
        )

    def _drafts(self) -> dict[int, Draft]:
        return self.drafts.of(self.audit.id, self.rater)

    def _assignment(self, entry: SampleEntry, drafts: dict[int, Draft], latest: Rating | None) -> Assignment:
        if entry.position in drafts:
            form = drafts[entry.position].form
        elif latest:
            form = latest.form.but(skip_reason=None)
        else:
            form = RatingForm()
        source, output, reference = output_queries.texts(self.db, entry.output)
        shows_reference = self.audit.show_reference and not self.task.has_answer_key
        if shows_reference and len(self.audit.runs) > 1:
            reference = self._shared_reference(entry, reference)
        is_blind, is_too_late = entry.position not in self.unblinded, False
        if latest and not is_blind:
            earlier = self.db.find(Rating, output=entry.output, rater=self.rater, blind=True)
            is_too_late = any(rating.skip_reason is None for rating in earlier)
        siblings = self._siblings(entry)
        return Assignment(
            position=entry.position,
            labels=self.task.labels,
            rubric=self.task.rubric,
            input=source,
            output=output,
            reference=reference if shows_reference else None,
            form=form,
            sibling=siblings.index(entry.position) + 1,
            siblings=len(siblings),
            revising=latest is not None,
            saved_scores=latest.scores if latest else {},
            is_changed=_changes(form, latest),
            blind=is_blind,
            is_too_late=is_too_late,
        )

    def _shared_reference(self, entry: SampleEntry, own: str) -> str:
        """Every model's output is shown with the same reference, or with none. Otherwise the reference
        would tell the rater which model wrote it.
        """
        by_run = queue_queries.texts_of_unit(self.db, self.audit.id, entry.unit)
        references = [{reference for _, reference in texts} for texts in by_run]
        if all(of_run == references[0] for of_run in references):
            return own
        # A dialogue may have several inputs, and a reference belongs to only one of them.
        given = set().union(*references) - {""}
        return given.pop() if len(given) == 1 and all(len(texts) == 1 for texts in by_run) else ""

    def _siblings(self, entry: SampleEntry) -> list[int]:
        """The positions of the outputs that the random order gives together with this one, and its own."""
        if len(self.audit.runs) == 1 or self.queue == FLAGGED_QUEUE:
            return [entry.position]
        standing = self.standings.of(self.audit.id)
        written, _ = queue_queries.written_and_pending(self.db, self.audit.id)
        in_unit = np.intersect1d(standing.positions[standing.units == entry.unit], written)
        return sorted({entry.position, *in_unit.tolist()})

    def _page(self, state: QueueState, assignment: Assignment | None) -> RatingPage:
        return RatingPage(
            audit=self.audit.id,
            name=self.audit.name,
            instructions=self.audit.instructions,
            closed=self.audit.closed,
            hunting=self.queue == FLAGGED_QUEUE,
            done=state.done,
            left=state.left,
            held=state.held,
            unwritten=state.unwritten,
            share=state.share,
            more=state.more,
            assignment=assignment,
        )


def _changes(form: RatingForm, latest: Rating | None) -> bool:
    return latest is not None and form != latest.form.but(skip_reason=None)
