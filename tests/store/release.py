"""Freeze this release's stored format: python -m tests.store.release

It writes released/VERSION.zip: a database, its durable folder as a crash would leave it, and what both hold.
The ratings in it are scripted.
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from medreview.api import admin, audits, files, providers, rating, runs, tasks
from medreview.api.access import Caller
from medreview.client.sessions import open_workspace
from medreview.exchange.imports.request import ImportRequest
from medreview.jobs.plan import Launch
from medreview.models.providers import ModelChoice
from medreview.records import Job, Price, RatingForm
from medreview.settings import Settings
from medreview.store.changes import TABLES
from medreview.store.migrations import STEPS
from medreview.store.run_queries import find_runs
from medreview.tasks.base import TaskChoice
from tests.app import PASSWORD
from tests.endpoint import Endpoint
from tests.rated import Rater, new_audit, order

RELEASED = Path(__file__).parent / "released"
SCORES = "item_id,dimension,rater,kind,score\n007,safety,rater-c,human,2\n007,safety,judge-c,judge,2.5\n"


def holds(now, then):
    """A later release may add fields, but not lose or change any."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def content(caller, folder):
    """Every stored record, and each run's scores as they are exported."""
    held = {name: [r.model_dump(mode="json") for r in caller.db.find(kind)] for kind, name in TABLES.items()}
    # Schema 1 held a run's judges and its job in its own row, and knew a judge by its name.
    names = {judge["id"]: judge["name"] for judge in held["run_judges"]}
    held["judgments"] = [judgment | {"judge": names[judgment["judge"]]} for judgment in held["judgments"]]
    held["runs"] = []
    for run in find_runs(caller.db):
        job = (run.job or Job(run=run.id, status=run.status)).model_dump(mode="json")
        held["runs"].append(job | run.model_dump(mode="json"))
        held["runs"][-1]["judges"] = [judge.spec.model_dump(mode="json") for judge in run.judges]
        files.export(caller, run.id, "scores", "jsonl", folder / "scores.jsonl")
        held[run.id] = list(map(json.loads, (folder / "scores.jsonl").read_bytes().splitlines()))
    return held


def launch(caller, url, task, model, **choice):
    judges = [ModelChoice(name="judge-a", base_url=url, price=Price(input=1, output=2))]
    writer = ModelChoice(name=model, base_url=None if ":" in model else url, sampling={"max_tokens": 99})
    request = Launch(task=TaskChoice(name=task, count=4, **choice), models=[writer], judges=judges)
    (run,) = runs.launch(caller, request)
    assert runs.progress(caller, run, 60) is None
    return run


def fill(caller, url, folder):
    example = tasks.starting_points(caller)[tasks.EXAMPLE.name].model_dump()
    own = tasks.save(caller, tasks.TaskDraft(fields=example, began_from=tasks.EXAMPLE.name))
    launch(caller, url, own, "baseline:extract")
    launch(caller, url, "med_halt", "baseline:always-no", data="sample", options={"controls": True})
    pair = [
        launch(caller, url, "med_dialog", model, data="sample") for model in ("writer", "baseline:sample")
    ]
    providers.add(caller, "ward", url)
    admin.add_person(caller, "lead", "admin", PASSWORD)
    for name in ("rater-a", "rater-b"):
        admin.add_person(caller, name, "reviewer", PASSWORD)
    audit = new_audit(caller, *pair, raters=["rater-a", "rater-b"], overlap=1, show_judges=True)
    first, second = (Rater.named(caller.workspace, audit, name) for name in ("rater-a", "rater-b"))
    first.rate(4, score=5, comment="=1+1, Hb <LLN\n38.5 °C")
    rating.keep_draft(first.caller, audit, first.position(), RatingForm(scores={"accuracy": 3}))
    caller.workspace.drafts.write()
    caller.workspace.durability.snapshots.take()  # What follows is in the journal alone.

    scores = {"accuracy": 2, "completeness": 3, "clarity": 4}
    first.save(0, scores)
    second.rate(2, score=1, harm=True, disputed=True)
    second.skip(second.position())
    audits.adjudicate(caller, order(caller.db, audit)[0], RatingForm(scores=scores, comment="Agreed."))
    (folder / "scores.csv").write_text(SCORES)
    files.import_file(caller, ImportRequest(path=folder / "scores.csv"))


def freeze(folder):
    settings, kept = Settings(home=folder / "home", durable_dir=folder / "durable"), folder / "kept"
    endpoint = Endpoint()
    with open_workspace(settings) as workspace:
        caller = Caller(workspace, variables={})
        fill(caller, endpoint.url, folder)
        shutil.copytree(settings.durable_dir, kept / "durable")
        (kept / "content.json").write_text(json.dumps(content(caller, folder)))
    endpoint.close()
    (kept / "home").mkdir()
    shutil.copy(settings.database, kept / "home")
    return shutil.make_archive(RELEASED / str(len(STEPS)), "zip", kept)


if __name__ == "__main__":
    assert not (RELEASED / f"{len(STEPS)}.zip").exists(), "A released file is never written again."
    with TemporaryDirectory() as scratch:
        print(freeze(Path(scratch)))
