"""All that the process which owns a database keeps beside it."""

import shutil
from contextlib import ExitStack

from medreview.accounts import Accounts
from medreview.audits.drafts import Drafts
from medreview.audits.holds import Holds
from medreview.audits.standing import Standings
from medreview.errors import MedreviewError
from medreview.jobs.engine import Engine
from medreview.models.credentials import Credentials
from medreview.settings import Settings, absolute
from medreview.store.database import Database
from medreview.store.durable.durability import Durability


class Workspace:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        home = settings.database.parent
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise MedreviewError(
                f"{home} cannot be made ({error.strerror}). Set MEDREVIEW_HOME to another folder."
            ) from error
        with ExitStack() as opened:
            self.db = Database(settings.database, migrate=not settings.durable_dir)
            opened.callback(self.db.close)
            for leftover in home.glob("scratch-*"):
                shutil.rmtree(leftover, ignore_errors=True)
            self.durability: Durability | None = None
            if folder := settings.durable_dir:
                self.durability = Durability(self.db, absolute(folder), settings.snapshot_minutes * 60)
                opened.callback(self.durability.close)
            self.engine = Engine(self.db, self.durability.snapshot_soon if self.durability else lambda: None)
            opened.callback(self.engine.close)
            self.drafts = Drafts(self.db)
            opened.callback(self.drafts.close)
            self._opened = opened.pop_all()
        self.accounts = Accounts(self.db, settings)
        # Where the app listens, while it is up.
        self.address: str | None = None
        self.holds = Holds(settings.hold_minutes * 60)
        self.standings = Standings(self.db)
        # Keys and headers typed in the browser, by address. They go no further than this process's memory.
        self.typed_keys: dict[str, Credentials] = {}

    def close(self) -> None:
        self._opened.close()

    def warnings(self) -> list[str]:
        if self.durability:
            return [warning for warning in (self.durability.damage, self.durability.fault) if warning]
        if self.settings.space_id:
            return [
                "This Space has no durable folder, so every run and rating is lost when it restarts. "
                "An admin must mount a bucket and set MEDREVIEW_DURABLE_DIR."
            ]
        return []
