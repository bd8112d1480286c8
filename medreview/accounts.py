"""Who may sign in, and as what."""

import re
import secrets
import threading
import time
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from medreview.errors import MedreviewError
from medreview.records import Account, Invitation, Role, SignOut, now
from medreview.settings import Settings
from medreview.store.changes import Change, delete, insert, put, update
from medreview.store.database import Database

ADMIN = "admin"
SHORTEST_PASSWORD = 8
FREE_TRIES = 4
LONGEST_WAIT = 300
FORGOTTEN_AFTER = 3600
LONGEST_NAME = 64

# Persian and Indic scripts spell with the two invisible joiners.
_JOINERS = "\u200c\u200d"
# Keyboards differ in the signs that they type for these, and in whether they type joiners.
_APOSTROPHES = "'\u2018\u2019\u02bb\u02bc\u05f3"
_HYPHENS = "-\u2010\u2011\u2013\u05be"
_TYPED_ALIKE = str.maketrans(
    dict.fromkeys(_APOSTROPHES, "'") | dict.fromkeys(_HYPHENS, "-") | dict.fromkeys(_JOINERS, "")
)
# What stands within a name or a title in Catalan and Chinese, Japanese, Hebrew and Tibetan.
_SEPARATORS = "\u00b7\u30fb\u05f4\u0f0b"
_SIGNS = " .@+_" + _APOSTROPHES + _HYPHENS + _SEPARATORS + _JOINERS


def account_name(name: str) -> str:
    """A name without its case, its spacing, and the way that an accent, apostrophe or hyphen was typed."""
    decomposed = unicodedata.normalize("NFD", " ".join(name.split()))
    return unicodedata.normalize("NFC", decomposed.casefold().translate(_TYPED_ALIKE))


def checked_name(name: str) -> str:
    """A new account's name, as it is stored and shown."""
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    # Letters, the marks that many scripts write their vowels with, and numbers.
    is_spelt = all(unicodedata.category(sign)[0] in "LMN" or sign in _SIGNS for sign in name)
    if not is_spelt or len(name) > LONGEST_NAME or not re.match(r"\w", name):
        raise MedreviewError(
            f"A name has up to {LONGEST_NAME} letters, digits, spaces and . @ + ' - _ signs, and begins "
            "with a letter or a digit. Choose another."
        )
    return name


class Accounts:
    _hasher = PasswordHasher()

    def __init__(self, db: Database, settings: Settings) -> None:
        self.db = db
        self._admin_password = settings.admin_password.get_secret_value() if settings.admin_password else None
        # Set where the app can be reached from other machines: sign-in then stays on, whoever is removed.
        self.public = False
        self._failures: dict[str, tuple[int, float]] = {}
        # One check at a time: each takes 64 MB, and guesses sent at once must not slip past the count.
        self._checking = threading.Lock()
        self.ended_sessions: set[str] = set()
        self.reload()

    def reload(self) -> None:
        """Every request is checked against these, so they are kept in memory.

        `key_of` gives their keys.
        """
        accounts = self.db.find(Account, "name")
        alike = Counter(account_name(account.name) for account in accounts)
        self._look_alikes = {name for name, number in alike.items() if number > 1}
        self._stored = {self.key_of(account.name): account for account in accounts}
        self.invited = {self.key_of(invited.name): invited for invited in self.db.find(Invitation, "name")}
        self.ended_sessions |= {ended.session for ended in self.db.find(SignOut)}

    def key_of(self, name: str) -> str:
        """What names are compared by, which is nearly always their `account_name`.

        Release 0.1.0 ignored only case and spacing, so it may have stored two accounts that have one
        `account_name`. They are two people, and are still told apart by its rule.
        """
        key = account_name(name)
        return " ".join(name.split()).casefold() if key in self._look_alikes else key

    def spelling(self, name: str, names: Iterable[str]) -> str | None:
        """This person's name as `names` has it. Where it has several, each keeps its own ratings."""
        key = self.key_of(name)
        alike = [known for known in names if self.key_of(known) == key]
        return min(alike, key=lambda known: known.casefold() != name.casefold(), default=None)

    @property
    def roles(self) -> dict[str, Role]:
        """By each account's name, as it was spelt."""
        people = {key: (account.name, account.role) for key, account in self._stored.items()}
        if self._admin_password:
            people[ADMIN] = (ADMIN, "admin")
        return dict(people.values())

    @property
    def raters(self) -> list[str]:
        """Those who can be put on an audit, whether or not they have accepted their invitation."""
        people = {invited.name: invited.role for invited in self.invited.values()} | self.roles
        return sorted((name for name, role in people.items() if role != "viewer"), key=account_name)

    def can_come_to_rate(self, name: str) -> bool:
        """They have an account, or a link that still works, and are no viewer."""
        role, invitation = self.role_of(name), self.invited.get(self.key_of(name))
        if role is None and invitation and not invitation.has_expired:
            role = invitation.role
        return role in ("admin", "reviewer")

    def role_of(self, name: str) -> Role | None:
        key = self.key_of(name)
        if key == ADMIN and self._admin_password:
            return "admin"
        return self._stored[key].role if key in self._stored else None

    @property
    def required(self) -> bool:
        return self.public or bool(self.roles)

    def credential(self, name: str) -> str | None:
        """Changes when the password does, and is None once the account is gone."""
        name = self.key_of(name)
        if name == ADMIN and self._admin_password:
            return self._admin_password
        return self._stored[name].password_hash if name in self._stored else None

    def sign_in(self, name: str, password: str) -> str:
        """The account's name. Each failure past the first few doubles the wait before the next try."""
        name = self.key_of(name)[:200]
        with self._checking:
            failures, not_before = self._failures.get(name, (0, 0.0))
            if (wait := not_before - time.monotonic()) > 0:
                raise MedreviewError(f"Too many wrong tries. Wait {int(wait) + 1} s, then try again.")
            if self._matches(name, password):
                self._failures.pop(name, None)
                return self._stored[name].name if name in self._stored else ADMIN
            wait = 0 if failures < FREE_TRIES else min(2 ** (failures - FREE_TRIES + 1), LONGEST_WAIT)
            moment = time.monotonic()
            recent = {other: f for other, f in self._failures.items() if f[1] > moment - FORGOTTEN_AFTER}
            self._failures = recent | {name: (failures + 1, moment + wait)}
        raise MedreviewError("The name or the password is wrong. Try again, or ask an admin to reset it.")

    def sign_out(self, session: str, cookie_expires: datetime) -> None:
        """End one browser's session. It is stored, so that a restart does not revive it."""
        with self.db.lock:
            self.ended_sessions.add(session)
            too_old = [ended.session for ended in self.db.find(SignOut) if ended.expires < now()]
            self.db.write(
                delete(SignOut, session=too_old), put([SignOut(session=session, expires=cookie_expires)])
            )

    def add(self, name: str, role: Role, password: str | None, also: Sequence[Change] = ()) -> str:
        """Returns the password, which is made up if none is given. `also` is written with the account."""
        name = checked_name(name)
        password, hashed = self._hash(password)
        with self.db.lock:
            self.check_newcomer(name, role)
            account = Account(name=name, role=role, password_hash=hashed)
            self.db.write(insert([account]), self.withdrawal(name), list(also))
            self.reload()
        return password

    def check_newcomer(self, name: str, role: Role) -> None:
        if self.role_of(name):
            raise MedreviewError(f"{name} already has an account. Reset its password instead.")
        if role != "admin" and "admin" not in self.roles.values():
            raise MedreviewError(
                "The first account turns sign-in on, so it must be an admin. Add an admin first."
            )

    def withdrawal(self, name: str) -> list[Change]:
        """What deletes this name's invitation, if it has one."""
        invitation = self.invited.get(self.key_of(name))
        return delete(Invitation, secret_hash=invitation.secret_hash) if invitation else []

    def reset(self, name: str, password: str | None) -> str:
        password, hashed = self._hash(password)
        with self.db.lock:
            self.db.write(update(Account, {"name": self._changeable(name).name}, password_hash=hashed))
            self.reload()
        with self._checking:
            self._failures.pop(self.key_of(name), None)
        return password

    def remove(self, name: str) -> None:
        """Remove an account, or withdraw an invitation."""
        with self.db.lock:
            self.db.write(self.withdrawal(name) or self._removal(self._changeable(name)))
            self.reload()

    def _removal(self, account: Account) -> list[Change]:
        others = [role for other, role in self.roles.items() if other != account.name]
        if account.role == "admin" and "admin" not in others and (others or self.public):
            raise MedreviewError(f"{account.name} is the last admin. Add another one first.")
        return delete(Account, name=account.name)

    def _changeable(self, name: str) -> Account:
        key = self.key_of(name)
        if key == ADMIN and self._admin_password:
            raise MedreviewError(
                "The account admin comes from MEDREVIEW_ADMIN_PASSWORD. Change that, and restart."
            )
        if key in self._stored:
            return self._stored[key]
        if key in self.invited:
            raise MedreviewError(f"{name} has not accepted their invitation. Invite them again instead.")
        raise MedreviewError(f"There is no account {name!r}. Choose one from the list.")

    def _hash(self, password: str | None) -> tuple[str, str]:
        password = password or secrets.token_urlsafe(12)
        if len(password) < SHORTEST_PASSWORD:
            raise MedreviewError(
                f"A password needs at least {SHORTEST_PASSWORD} characters. Choose a longer one."
            )
        return password, self._hasher.hash(password)

    def _matches(self, name: str, password: str) -> bool:
        if name in self._stored and not (name == ADMIN and self._admin_password):
            try:
                return self._hasher.verify(self._stored[name].password_hash, password)
            except VerificationError:
                return False
        self._hasher.hash(password)  # An unknown name takes as long as a known one.
        expected = self.credential(name)
        return expected is not None and secrets.compare_digest(password.encode(), expected.encode())
