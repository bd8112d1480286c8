"""Freeze this release's stored format: python -m tests.store.release

It writes released/VERSION.zip: a database, its durable folder as a crash would leave it, and what both hold.
The ratings in it are scripted.
"""

import json
import shutil
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from medreview import invitations
from medreview.api import admin, audits, files, judges, probes, providers, rating, runs, tasks, trials
from medreview.api.access import Caller
from medreview.client.sessions import open_workspace
from medreview.exchange.imports.request import ImportRequest
from medreview.jobs.attempt import ImproveRequest
from medreview.jobs.plan import Launch
from medreview.models.providers import ModelChoice
from medreview.records import Job, JudgeFile, Mark, Price, RatingForm
from medreview.settings import Settings
from medreview.store.changes import TABLES
from medreview.store.migrations import STEPS
from medreview.store.run_queries import find_runs
from medreview.tasks.base import TaskChoice
from tests.app import PASSWORD
from tests.endpoint import Endpoint
from tests.pupils import LEARNER, SECRET, rated_sheet
from tests.rated import Rater, new_audit, order

RELEASED = Path(__file__).parent / "released"
SCORES = "item_id,dimension,rater,kind,score\n007,safety,rater-c,human,2\n007,safety,judge-c,judge,2.5\n"
CHAT = [
    {"role": "user", "content": "I take lithium."},
    {"role": "assistant", "content": "What would you like to know?"},
    {"role": "user", "content": "May I take ibuprofen?"},
]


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
    held["judgments"] = [j | {"judge": names[j["judge"]], "judge_id": j["judge"]} for j in held["judgments"]]
    held["runs"] = []
    for run in find_runs(caller.db):
        job = (run.job or Job(run=run.id, status=run.status)).model_dump(mode="json")
        held["runs"].append(job | run.model_dump(mode="json"))
        held["runs"][-1]["judges"] = [judge.spec.model_dump(mode="json") for judge in run.judges]
        files.export(caller, run.id, "scores", "jsonl", folder / "scores.jsonl")
        held[run.id] = list(map(json.loads, (folder / "scores.jsonl").read_bytes().splitlines()))
    return held


def launch(caller, url, task, model, **choice):
    panel = [ModelChoice(name="judge-a", base_url=url, price=Price(input=1, output=2))]
    writer = ModelChoice(name=model, base_url=None if ":" in model else url, sampling={"max_tokens": 99})
    request = Launch(task=TaskChoice(name=task, count=4, **choice), models=[writer], judges=panel)
    (run,) = runs.launch(caller, request)
    assert runs.progress(caller, run, 60) is None
    return run


def work_on_judges(caller, endpoint, folder, run):
    """A saved judge, a probe of `run`, and an improvement on an imported sheet."""
    judges.save(caller, JudgeFile(name="strict", model="openai:judge-a", guidelines=["A wrong dose is a 1."]))
    probes.start(caller, run, [], 2)
    assert runs.progress(caller, run, 60) is None
    (sheet,) = files.import_file(caller, ImportRequest(path=rated_sheet(folder / "rated.csv", 40)))
    endpoint.script |= {"pupil": LEARNER, "teacher": SECRET}
    pupil, teacher = (ModelChoice(name=name, base_url=endpoint.url) for name in ("pupil", "teacher"))
    job = trials.improve(caller, ImproveRequest(scope=sheet.run, judge=pupil, teacher=teacher, examples=1))
    assert runs.progress(caller, sheet.run, 60) is None
    trials.go_on(caller, job.id, guidelines=[SECRET])
    assert runs.progress(caller, sheet.run, 60) is None


def add_people(caller):
    accounts = caller.workspace.accounts
    admin.add_person(caller, "lead", "admin", PASSWORD)
    admin.add_person(caller, "rater-a", "reviewer", PASSWORD)
    secret = admin.invite(caller, "rater-b", "reviewer").link.partition("#")[2]
    invitations.accept(accounts, secret, PASSWORD, {"profession": "Nurse", "years_in_practice": "7"})
    admin.invite(caller, "board", "viewer")
    accounts.sign_out("a session", datetime(2100, 1, 1))


def fill(caller, endpoint, folder):
    url = endpoint.url
    runs.remove(caller, launch(caller, url, "med_dialog", "baseline:extract", data="sample"), ratings=0)
    caller.workspace.durability.tidy()
    example = tasks.starting_points(caller)[tasks.EXAMPLE.name].model_dump()
    own = tasks.save(caller, tasks.TaskDraft(fields=example, began_from=tasks.EXAMPLE.name))
    launch(caller, url, own, "baseline:extract")
    launch(caller, url, "med_halt", "baseline:always-no", data="sample", options={"controls": True})
    pair = [
        launch(caller, url, "med_dialog", model, data="sample") for model in ("writer", "baseline:sample")
    ]
    providers.add(caller, "ward", url)
    add_people(caller)
    audit = new_audit(caller, *pair, raters=["rater-a", "rater-b"], overlap=1, show_judges=True)
    first, second = (Rater.named(caller.workspace, audit, name) for name in ("rater-a", "rater-b"))
    first.rate(4, score=5, comment="=1+1, Hb <LLN\n38.5 °C")
    rating.keep_draft(first.caller, audit, first.position(), RatingForm(scores={"accuracy": 3}))
    caller.workspace.drafts.write()
    caller.workspace.durability.snapshots.take()  # What follows is in the journal alone.

    scores = {"accuracy": 2, "completeness": 3, "clarity": 4}
    mark = Mark(text="output", start=0, end=3, kind="wrong", serious=True, note="Not the left 🦵")
    first.save(0, scores, marks=[mark])
    second.rate(2, score=1, harm=True, disputed=True)
    second.skip(second.position())
    audits.adjudicate(caller, order(caller.db, audit)[0], RatingForm(scores=scores, comment="Agreed."))
    (folder / "scores.csv").write_text(SCORES)
    files.import_file(caller, ImportRequest(path=folder / "scores.csv"))
    (folder / "chat.jsonl").write_text(json.dumps({"prompt": CHAT, "completion": "No.", "reward": 1}))
    files.import_file(caller, ImportRequest(path=folder / "chat.jsonl"))
    work_on_judges(caller, endpoint, folder, pair[1])


def freeze(folder):
    settings, kept = Settings(home=folder / "home", durable_dir=folder / "durable"), folder / "kept"
    endpoint = Endpoint()
    with open_workspace(settings) as workspace:
        caller = Caller(workspace, variables={})
        fill(caller, endpoint, folder)
        workspace.durability.send()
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
