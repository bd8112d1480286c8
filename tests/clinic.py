"""Reviewers at work over HTTP during a live run, and the crash that they must survive."""

import asyncio
import itertools
import random
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import httpx

from medreview.api import admin, audits, runs
from medreview.audits.design import Setup
from medreview.client.sessions import connect
from medreview.jobs.plan import Launch
from medreview.models.providers import ModelChoice
from medreview.tasks.base import TaskChoice
from tests.app import PASSWORD, Visitor, position_in

DIMENSIONS = ("accuracy", "completeness", "clarity")


class Saved(NamedTuple):
    """A rating that the app acknowledged."""

    rater: str
    comment: str
    scores: dict
    shown: str
    seconds: float


def launch(session, url, judges, *, data="sample", **fields):
    writer, *panel = (ModelChoice(name=name, base_url=url) for name in ("writer", *judges))
    task = TaskChoice(name="med_dialog", data=data, count=-1)
    return session(runs.launch, Launch(task=task, models=[writer], judges=panel, **fields))[0]


def enrol(session, run, count, size=10**6, **fields):
    names = [f"rater-{number}" for number in range(count)]
    for name in names:
        session(admin.add_person, name, "reviewer", PASSWORD)
    return names, session(audits.create, Setup(runs=[run], raters=names, size=size, **fields))


def keep_rating(visitor, audit, saved, turns, pause=lambda: 0, drafts=0):
    """`turns` is a number or an iterator. It ends if the app goes away. Each pause is spent on `drafts`."""
    chance = random.Random(visitor.name)
    try:
        reply = visitor.view("review", id=audit)
        for turn, _ in enumerate(range(turns) if isinstance(turns, int) else turns):
            if (position := position_in(reply)) is None:
                time.sleep(pause() or 0.05)
                reply = visitor.view("review", id=audit)
                continue
            shown = re.search(r'class="text written">(.*?)</div>', reply.json()["html"], re.S)[1]
            scores, comment = {name: chance.randint(1, 5) for name in DIMENSIONS}, f"{visitor.name} {turn}"
            step = pause() / (drafts + 1)
            for entered in range(1, drafts + 1):
                time.sleep(step)
                form = {"scores": dict(itertools.islice(scores.items(), entered))}
                place = {"audit": audit, "position": position, "rater": visitor.name}
                visitor.act("keep_draft", **place, form=form).raise_for_status()
            time.sleep(step)
            began = time.perf_counter()
            reply = visitor.save(audit, position, scores=scores, comment=comment).raise_for_status()
            saved.append(Saved(visitor.name, comment, scores, shown, time.perf_counter() - began))
    except httpx.TransportError:
        pass


def check_stored(cli, run, saved):
    """Every acknowledged score is there, on the very text that was shown."""
    rows = cli("export", run, "--what", "scores").rows
    stored = {(r["rater"], r["comment"], r["dimension"], r["score"], r["output"]) for r in rows}
    wanted = {(s.rater, s.comment, *score, s.shown) for s in saved for score in s.scores.items()}
    assert wanted and wanted <= stored


def crash_and_recover(app, endpoint, cli, home, seed):
    """Returns how many ratings had been acknowledged."""
    chance, calls, crashed = random.Random(seed), itertools.count(), False

    async def write(_):
        # No two outputs are alike, so one that was written again would show. The run cannot end early.
        number = next(calls)
        while number > 100 and not crashed:
            await asyncio.sleep(0.05)
        await asyncio.sleep(0 if crashed else 0.1)
        return f"Summary number {number}."

    endpoint.script["writer"] = write
    app.start(
        MEDREVIEW_DURABLE_DIR=home.with_name("bucket"),
        MEDREVIEW_SNAPSHOT_MINUTES=chance.choice([0.01, 10]),
        MEDREVIEW_ADMIN_PASSWORD=PASSWORD,
    )
    with connect() as session:
        run = launch(session, endpoint.url, ["judge-a"], rollouts=2, concurrency=2)
        names, audit = enrol(session, run, 3, overlap=0.5)
    saved, enough = [], chance.randint(3, 30)
    with ThreadPoolExecutor() as pool:
        work = [pool.submit(keep_rating, Visitor(app.url, name), audit, saved, 2000) for name in names]
        while len(saved) < enough and not any(one.done() for one in work):
            time.sleep(0.01)
        time.sleep(chance.uniform(0, 0.2))
        app.stop(kill=True)
    for one in work:
        one.result()
    crashed = True

    shutil.rmtree(home)
    app.start()
    assert "Resume" in Visitor(app.url, "admin").view("run", id=run).json()["html"]
    check_stored(cli, run, saved)
    resumed = cli("resume", run, "--json").json
    assert (resumed["status"], resumed["outputs"], resumed["scored"]) == ("finished", 132, 132)
    check_stored(cli, run, saved)
    assert Visitor(app.url, names[0]).next_position(audit) is not None
    assert "Summary number" not in app.log.read_text()
    return len(saved)
