"""Choosing the judges that a run's reward rests on. No judgment is touched, so any choice can be undone."""

from medreview.errors import MedreviewError
from medreview.jobs.choosing import earlier_wording
from medreview.jobs.engine import Engine
from medreview.records import Run, RunJudge
from medreview.store import run_queries, score_queries
from medreview.store.changes import put
from medreview.store.database import Database
from medreview.text import count, listing


def set_panel(engine: Engine, run_id: str, names: list[str]) -> Run:
    with engine.lock:
        run = run_queries.get_run(engine.db, run_id)
        engine.refuse_if_active(run)
        known = [judge.name for judge in run.judges]
        if unknown := [name for name in names if name not in known]:
            raise MedreviewError(
                f"{listing(unknown)} has not scored {run.title}. Its judges are: {listing(known) or 'none'}."
            )
        if not names:
            raise MedreviewError("A panel needs a judge. Choose at least one.")
        for judge in run.judges:
            if judge.name in names and judge.earlier_rubric:
                raise earlier_wording(judge)
            if judge.name in names and not judge.on_panel and not judge.is_imported:
                _refuse_if_only_tried(engine.db, run, judge)
        engine.db.write(put([judge.but(on_panel=judge.name in names) for judge in run.judges]))
        engine.reconsider(run.id)
    return run_queries.get_run(engine.db, run.id)


def _refuse_if_only_tried(db: Database, run: Run, judge: RunJudge) -> None:
    """A judge joins only once it was asked about every output, so that all rewards come from one panel."""
    if unasked := score_queries.never_asked(db, run.id, judge.id):
        raise MedreviewError(
            f"{judge.name} has yet to score {count(unasked, 'output')}. Have it score the rest and join the "
            f"panel, with “Add judges” on the run's page, or: medreview judge {run.id} --judge '{judge.name}'"
        )
