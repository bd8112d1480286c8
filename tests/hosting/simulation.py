"""Apps that share a bucket, with a simulated clock. Each has a real database and a real folder as its view.

A view shows each change of another app up to 30 s late, in any order. A listing or an upload may fail, and a
kill may cut one short. A snapshot's upload may also vanish after it seemed to succeed. The schema has only
the tables that are used, so that a thousand schedules take minutes.
"""

import errno
import os
import random
import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

from medreview.errors import MedreviewError
from medreview.records import Deletion, Provider, Rating
from medreview.settings import Settings
from medreview.store.changes import delete, insert
from medreview.store.database import Database
from medreview.store.durable.durability import Durability
from medreview.store.durable.folder import DurableFolder
from medreview.store.migrations import STEPS
from medreview.text import digest

STALE = 30
TICK = 5
TABLES = ("meta", "ratings", "deletions", "providers")


class Killed(BaseException):
    pass


def small_schema(folder):
    """The steps that make today's schema, with only `TABLES`."""
    db = Database(folder / "whole.duckdb")
    made = db.rows("SELECT sql FROM duckdb_tables() WHERE table_name IN (SELECT unnest(?))", list(TABLES))
    db.close()
    start = (
        "INSERT INTO meta (version, identity, epoch, sequence) VALUES (0, left(md5(uuid()::TEXT), 12), 0, 0)"
    )
    return [
        lambda cursor: cursor.execute("".join(sql for (sql,) in made) + start),
        *[lambda _: None] * (len(STEPS) - 1),
    ]


class Bucket:
    def __init__(self, chance):
        self.chance, self.time = chance, datetime(2027, 1, 1)
        self.faults = 0.05
        # When, who, the name, and its content or None for a deletion.
        self.log = []

    def record(self, view, name, content):
        self.log.append((self.time, view, name, content))


class View(DurableFolder):
    def __init__(self, path, bucket):
        super().__init__(path, lambda: bucket.time)
        path.mkdir()
        self.bucket, self.is_doomed = bucket, False
        self._read, self._coming, self._shown = 0, [], {}
        self.refresh()

    def refresh(self):
        bucket = self.bucket
        for number, (time, view, name, content) in enumerate(bucket.log[self._read :], self._read):
            if view is not self:
                delay = bucket.chance.choice([0, STALE, bucket.chance.uniform(0, STALE)])
                self._coming.append((time + timedelta(seconds=delay), number, time, name, content))
        self._read = len(bucket.log)
        due = {}
        for arrives, number, time, name, content in self._coming:
            if arrives <= bucket.time and number > self._shown.get(name, -1):
                self._shown[name], due[name] = number, (time, content)
        self._coming = [change for change in self._coming if change[0] > bucket.time]
        for name, (time, content) in due.items():
            self._show(name, content, time)

    def names(self):
        if self.bucket.chance.random() < self.bucket.faults / 20:
            raise OSError(errno.EIO, "Input/output error")
        return super().names()

    def write(self, name, source):
        bucket, content = self.bucket, source.read()
        if self.is_doomed and bucket.chance.random() < 0.4:
            bucket.record(self, name, content[: bucket.chance.choice([0, len(content) // 2, len(content)])])
            raise Killed
        if bucket.chance.random() < bucket.faults:
            raise MedreviewError("the upload failed.")
        self._show(name, content, bucket.time)
        bucket.record(self, name, content)
        is_first = "-0000000000-" in name
        if name.endswith(".duckdb") and not is_first and bucket.chance.random() < bucket.faults:
            bucket.record(None, name, None)
        return self.path / name

    def discard(self, paths):
        for path in list(paths):
            if self.is_doomed and self.bucket.chance.random() < 0.2:
                raise Killed
            if path.exists():
                path.unlink()
                self.bucket.record(self, path.name, None)

    def _show(self, name, content, time):
        path = self.path / name
        if content is None:
            path.unlink(missing_ok=True)
            return
        path.write_bytes(content)
        os.utime(path, (time.replace(tzinfo=UTC).timestamp(),) * 2)


class App:
    def __init__(self, home, view):
        home.mkdir(exist_ok=True)
        self.home, self.view, self.asleep_until = home, view, view.bucket.time
        self.db = Database(home / "medreview.duckdb", migrate=False)
        try:
            self.durability = Durability(self.db, view, Settings(durable_delay=60, snapshot_minutes=0.2))
        except BaseException:
            self.db.close()
            raise

    def rate(self, output, comment):
        """As a save does: the next revision, by what this app knows."""
        with self.db.lock:
            revision = 1 + max((r.revision for r in self.db.find(Rating, output=output)), default=-1)
            names = {
                "id": digest(output, "rater", revision),
                "run": "run",
                "output": output,
                "rater": "rater",
            }
            self.db.write(insert([Rating(**names, revision=revision, comment=comment)]))

    @property
    def comments(self):
        return {rating.comment for rating in self.db.find(Rating)}


class Schedule:
    def __init__(self, folder, seed):
        self.folder, self.chance = folder, random.Random(seed)
        self.bucket = Bucket(self.chance)
        self.apps, self.homes, self.names = [], [], iter(range(10**6))
        self.acknowledged, self.wrote_at_once = set(), False
        # Providers whose addition was acknowledged, and those whose removal was tried and acknowledged.
        self.added, self.touched, self.removed = set(), set(), set()

    def run(self, steps=36):
        events = [self.start, self.rate, self.wait, self.kill, self.stop, self.stall, self.delete, self.idle]
        events += [self.add, self.remove]
        opening = [self.start] * self.chance.choice([1, 2])
        for event in opening + self.chance.choices(events, [3, 14, 6, 1, 1, 1, 0.7, 0.5, 4, 5], k=steps):
            event()
        self.bucket.faults = 0
        while len(self.apps) > 1:
            self.kill(self.apps[0])
        for app in self.apps:
            app.asleep_until = self.bucket.time
            self.wait(60)
            assert app.durability.status == "ok", (
                f"It must take over in a minute: {app.durability.warnings()}"
            )
            self.kill(app)
        self.wait(60)
        last = App(self.folder / "last", View(self.folder / "last-view", self.bucket))
        try:
            assert self.acknowledged - last.comments == set()
            providers = {provider.name for provider in last.db.find(Provider)}
            assert self.added - self.touched <= providers and not self.removed & providers
            assert last.durability.status == "ok"
        finally:
            last.db.close()

    def start(self):
        if len(self.apps) == 2:
            return
        name = next(self.names)
        keeps_disk = self.homes and self.chance.random() < 0.3
        home = self.homes.pop() if keeps_disk else self.folder / f"home-{name}"
        with suppress(MedreviewError):  # It may refuse to start.
            self.apps.append(App(home, View(self.folder / f"view-{name}", self.bucket)))

    def rate(self):
        self.wrote_at_once |= sum(app.durability.status == "ok" for app in self.apps) == 2
        for app in self.chance.sample(self.apps, min(1, len(self.apps))):
            self._rate(app)

    def add(self):
        """As an import does, under a writer's name of its own."""
        for app in self.chance.sample(self.apps, min(1, len(self.apps))):
            with suppress(MedreviewError):
                app.db.write_apart(insert([Provider(name=(name := f"p{next(self.names)}"), base_url="u")]))
                self.added.add(name)

    def remove(self):
        """It would be undone if the addition were replayed after it."""
        for app in self.chance.sample(self.apps, min(1, len(self.apps))):
            for provider in app.db.find(Provider, "name")[-1:]:
                self.touched.add(provider.name)
                with suppress(MedreviewError):
                    app.db.write(delete(Provider, name=provider.name))
                    self.removed.add(provider.name)

    def wait(self, seconds=None):
        for _ in range((seconds or self.chance.choice([5, 5, 10, 50])) // TICK):
            self.bucket.time += timedelta(seconds=TICK)
            for app in self.apps:
                if app.asleep_until <= self.bucket.time:
                    app.view.refresh()
                    app.durability.keep_up()
                    app.durability.tidy()

    def idle(self):
        """Long enough for old files to be pruned."""
        self.bucket.time += timedelta(hours=1)
        self.wait(5)

    def stall(self):
        """It stops renewing its lease, and may then save before it has looked."""
        for app in self.apps[:1]:
            app.asleep_until = self.bucket.time + timedelta(seconds=self.chance.choice([20, 70, 200]))

    def delete(self):
        """A deletion has every earlier file pruned at once."""
        for app in self.apps:
            with suppress(MedreviewError):
                app.db.write(insert([Deletion(run=f"other-{next(self.names)}")]))

    def kill(self, app=None):
        if not (app := app or (self.apps and self.chance.choice(self.apps))):
            return
        app.view.is_doomed = True
        with suppress(Killed):
            self._rate(app)
            app.durability.tidy(closing=True)
        self._end(app)

    def stop(self):
        for app in self.apps[:1]:
            app.durability.close()
            self._end(app)

    def _rate(self, app):
        comment = f"comment {next(self.names)}"
        app.view.refresh()
        with suppress(MedreviewError):
            app.rate(f"output {self.chance.randrange(3)}", comment)
            self.acknowledged.add(comment)

    def _end(self, app):
        app.db.close()
        self.apps.remove(app)
        self.homes.append(app.home)


def simulate(folder, seeds):
    """Returns how many writes were acknowledged, and in how many schedules two apps saved at once."""
    acknowledged = at_once = 0
    steps, real = small_schema(folder), list(STEPS)
    STEPS[:] = steps
    # Each app is on a machine of its own, and so cannot tell that another was killed.
    elsewhere = patch("medreview.store.durable.lease._has_ended_here", return_value=False)
    try:
        with (
            elsewhere,
            # Opening each file once more to check its version would take a quarter of the time.
            patch("medreview.store.files._checked_version", return_value=len(STEPS)),
            patch("tempfile.tempdir", str(folder)),
            patch("medreview.store.durable.recovery.without_orphans", return_value=[]),
        ):
            for seed in seeds:
                (place := folder / str(seed)).mkdir()
                schedule = Schedule(place, seed)
                try:
                    schedule.run()
                except BaseException as error:
                    error.add_note(f"Seed {seed}")
                    raise
                acknowledged += len(schedule.acknowledged)
                at_once += schedule.wrote_at_once
                shutil.rmtree(place)
    finally:
        STEPS[:] = real
    return acknowledged, at_once
