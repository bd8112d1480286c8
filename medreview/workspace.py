"""All that the process which owns a database keeps beside it."""

import logging
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from medreview.accounts import Accounts
from medreview.audits.drafts import Drafts
from medreview.audits.holds import Holds
from medreview.audits.standing import Standings
from medreview.chores import Chore
from medreview.errors import MedreviewError
from medreview.jobs.engine import Engine
from medreview.models.credentials import Credentials
from medreview.records import Account, Invitation, SignOut
from medreview.settings import Settings, absolute
from medreview.store.database import Database
from medreview.store.durable.durability import Durability, Status
from medreview.store.durable.folder import DurableFolder
from medreview.store.durable.lease import RENEWAL
from medreview.store.erasing import erase_deleted_runs, is_erasure_due
from medreview.store.files import exchanging
from medreview.text import listing

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_TRIES = 60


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
        # Where browsers' uploads are kept, while the app is up.
        self.uploads: Path | None = None
        self._erasing, self._erase_not_before = threading.Lock(), 0.0
        self._erasing_fault: str | None = None
        with ExitStack() as opened:
            with exchanging(settings.database):
                self.db = Database(settings.database, migrate=not settings.durable_dir)
            opened.callback(self.db.close)
            for leftover in home.glob("scratch-*"):
                shutil.rmtree(leftover, ignore_errors=True)
            self.durability: Durability | None = None
            if folder := settings.durable_dir:
                self.durability = Durability(self.db, DurableFolder(absolute(folder)), settings)
                opened.callback(self.durability.close)
            opened.callback(self.erase)
            self.engine = Engine(self.db)
            self.accounts = Accounts(self.db, settings)
            if self.status == "ok":
                self.engine.mark_interrupted()
            # The lease is renewed until the last job has stopped, and apart from work that can be slow.
            opened.callback(Chore(self.keep_up, RENEWAL).close)
            opened.callback(Chore(self.tidy, min(RENEWAL, settings.snapshot_minutes * 60)).close)
            if self.durability:  # A host may not wait for the slower steps of closing.
                opened.callback(self.durability.send_quietly)
            opened.callback(self.engine.close)
            self.drafts = Drafts(self.db)
            opened.callback(self.drafts.close)
            self._opened = opened.pop_all()
        # Where the app listens, while it is up.
        self.address: str | None = None
        self.holds = Holds(settings.hold_minutes * 60)
        self.standings = Standings(self.db)
        # Keys and headers typed in the browser, by address. They go no further than this process's memory.
        self.typed_keys: dict[str, Credentials] = {}

    def close(self) -> None:
        self._opened.close()

    @property
    def status(self) -> Status:
        return self.durability.status if self.durability else "ok"

    def keep_up(self) -> None:
        """Renew the lease, send the journal, and take in what another app has saved."""
        if not self.durability:
            return
        before = self._accounts_version
        self.durability.keep_up()
        if self._accounts_version != before:
            with self.db.lock:
                self.accounts.reload()

    def tidy(self) -> None:
        if self.durability and self.status == "ok":
            # The app that this one has taken over from may have left jobs running.
            self.engine.mark_interrupted()
            self.durability.tidy()
        self.erase()

    def erase(self) -> None:
        """Take the text of deleted runs out of this machine's files."""
        with self.durability.lock if self.durability else self._erasing:
            begun = time.time()
            if not is_erasure_due(self.db) or begun < self._erase_not_before:
                return
            for upload in self.uploads.rglob("*") if self.uploads else ():
                with suppress(OSError):
                    upload.unlink()
            try:
                failed = erase_deleted_runs(self.db)
                trouble = failed and f"Delete these, which cannot be read: {listing(c.name for c in failed)}."
            except (MedreviewError, OSError) as error:
                trouble, self._erase_not_before = str(error), begun + _SECONDS_BETWEEN_TRIES
            self._erasing_fault = (
                f"A deleted run's text may still be in the home. {trouble}" if trouble else None
            )
            if self._erasing_fault:
                log.error(self._erasing_fault)

    @property
    def _accounts_version(self) -> int:
        return self.db.version_of(Account, Invitation, SignOut)

    def warnings(self) -> list[str]:
        warnings = [self._erasing_fault] if self._erasing_fault else []
        if self.durability:
            warnings += self.durability.warnings()
        elif self.settings.space_id:
            warnings.append(
                "This Space has no durable folder, so every run and rating is lost when it restarts. "
                "An admin must mount a bucket and set MEDREVIEW_DURABLE_DIR."
            )
        return warnings
