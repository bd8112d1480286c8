"""A backup as one file, and going back to one."""

import shutil
from contextlib import nullcontext
from pathlib import Path

from medreview.errors import MedreviewError
from medreview.records import Account, Background, Invitation, SignOut, now
from medreview.store.changes import TABLES, insert, put, update
from medreview.store.database import Database
from medreview.store.durable.durability import Durability
from medreview.store.files import log_of, scratch_file


def back_up(db: Database, target: Path) -> None:
    if target.exists() or target.resolve() == log_of(db.path).resolve():
        raise MedreviewError(f"{target} already exists. Choose a new name for the backup.")
    with scratch_file(db.path) as copy:
        db.copy_to(copy)
        try:
            shutil.copyfile(copy, target)
        except OSError:
            target.unlink(missing_ok=True)
            raise


def restore(db: Database, durability: Durability | None, source: Path) -> Path:
    """Replace everything by a backup's content. Returns the backup of what was replaced."""
    if not source.is_file() or not source.stat().st_size:
        raise MedreviewError(f"{source.name} is missing or empty. Choose a backup made by medreview.")
    db.refuse_own_file(source)
    if log_of(source).exists():
        raise MedreviewError(
            f"{source.name} is in use or was not closed, so its latest writes are in {log_of(source).name}. "
            "Make a backup of it with `medreview backup`, and restore that."
        )
    with durability.lock if durability else nullcontext(), scratch_file(db.path) as copy, db.lock:
        if durability:
            durability.check(durable=True)
            durability.send()
        shutil.copyfile(source, copy)
        _prepare(db, copy, source.name)
        replaced = db.keep_copy("before-restore")
        # The new epoch is durable first: a crash from here on ends with the backup in place.
        published = durability.snapshots.add(copy, times=2) if durability else []
        try:
            db.replace_with(copy)
        except MedreviewError:
            for path in published:
                path.unlink()
            raise
    return replaced


def _prepare(db: Database, copy: Path, name: str) -> None:
    """Check the copy in full, migrate it, and make it the start of this database's next epoch."""
    try:
        incoming = Database(copy, create=False)
        try:
            for kind in TABLES:
                incoming.verify(kind)
            _keep_access(db, incoming)
            incoming.begin_epoch(db.position.identity, db.position.epoch + 1)
        finally:
            incoming.close()
    except MedreviewError as error:
        message = str(error).replace(str(copy), name).replace(copy.name, name)
        raise MedreviewError(f"Nothing was restored. {message}") from error


def _keep_access(db: Database, incoming: Database) -> None:
    """A restore must not lock everyone out, let everyone in, or revive an ended session or a used link."""
    if not incoming.count(Account):
        incoming.write(insert(db.find(Account)), put(db.find(Invitation)), put(db.find(Background)))
    still_open = db.find(Invitation)
    spent = [
        invitation.secret_hash for invitation in incoming.find(Invitation) if invitation not in still_open
    ]
    incoming.write(put(db.find(SignOut)), update(Invitation, {"secret_hash": spent}, expires=now()))
