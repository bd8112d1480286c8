"""Who is calling, and the one place where that is checked."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, wraps
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, cast

from pydantic import TypeAdapter

from medreview.errors import NotAllowed, plain_errors, within_memory
from medreview.models.providers import ModelChoice, ProviderRegistry, provider_variables
from medreview.records import Provider, Role, SavedJudge
from medreview.store.database import Database
from medreview.tasks.downloads import is_hub_id
from medreview.workspace import Workspace

P = ParamSpec("P")
T = TypeVar("T")

# Who may call an operation, besides admins. Neither of a reviewer and a viewer may do what the other does: a
# reviewer must stay blind to the findings, and a viewer must see no dialogue.
Audience = Role | Literal["anyone signed in"]

# By "module.name".
OPERATIONS: dict[str, tuple[Callable[..., Any], Audience]] = {}


@dataclass(frozen=True)
class Caller:
    workspace: Workspace
    # The account or, where there is no sign-in, the name that a rater gave.
    name: str = ""
    signed_in: bool = False
    # Where there is no sign-in, this stands for someone who has given no name yet.
    browser: str = ""
    # A command's or program's provider variables. Whoever has any may name paths, and needs no account.
    variables: Mapping[str, str] | None = None
    # The folder that holds a browser's uploads.
    uploads: Path | None = None
    # Where a browser reaches the app.
    address: str | None = None

    @property
    def db(self) -> Database:
        return self.workspace.db

    @property
    def is_local(self) -> bool:
        return self.variables is not None

    @property
    def role(self) -> Role | None:
        """Looked up afresh each time, so that a removal takes effect at once."""
        accounts = self.workspace.accounts
        if self.is_local or not accounts.required:
            return "admin"
        return accounts.role_of(self.name) if self.signed_in else None

    @property
    def identity(self) -> str:
        """What is recorded of whoever sees an output's judges, key or ratings."""
        return self.name or self.browser

    @property
    def registry(self) -> ProviderRegistry:
        saved = self.db.find(Provider, "name")
        if self.variables is not None:
            return ProviderRegistry(self.variables, saved)
        # Only a command can give a saved judge its variable, so a browser cannot choose where that key goes.
        variables = provider_variables(os.environ, [judge.api_key_var for judge in self.db.find(SavedJudge)])
        return ProviderRegistry(variables, saved, self.workspace.typed_keys)

    def check_path(self, path: str | Path) -> None:
        if not self.is_local and not (
            self.uploads and Path(path).resolve().is_relative_to(self.uploads.resolve())
        ):
            raise NotAllowed(
                "A path on the server cannot be named from the browser. Upload the file instead."
            )

    def check_models(self, choices: list[ModelChoice]) -> None:
        if self.is_local:
            return
        for choice in choices:
            if choice.key_var or choice.file:
                raise NotAllowed(
                    "The server's variables cannot be named from the browser. Enter the key instead."
                )
            if choice.name.startswith("local:") and not is_hub_id(choice.name.removeprefix("local:")):
                raise NotAllowed(
                    "In the browser, a local model is named by its Hub id, such as local:owner/name."
                )


def require_role(caller: Caller, role: Audience) -> None:
    if caller.role is None:
        raise NotAllowed("You are not signed in. Sign in, and try again.")
    if role == "anyone signed in" or caller.role in (role, "admin"):
        return
    if caller.role == "viewer":
        raise NotAllowed("A viewer may read only Agreement, Compare and the report. Ask an admin for more.")
    raise NotAllowed("Only an admin may do this. Ask one.")


def operation(
    role: Audience,
) -> Callable[[Callable[Concatenate[Caller, P], T]], Callable[Concatenate[Caller, P], T]]:
    """Register a function for callers with this role, and for admins. Its arguments are validated."""

    def register(function: Callable[Concatenate[Caller, P], T]) -> Callable[Concatenate[Caller, P], T]:
        @wraps(function)
        def checked(caller: Caller, /, *args: P.args, **kwargs: P.kwargs) -> T:
            require_role(caller, role)
            arguments = {}
            for name, value in named_arguments(function, args, kwargs).items():
                with plain_errors(name if not isinstance(value, dict) else ""):
                    arguments[name] = adapter(function, name).validate_python(value)
            with within_memory("for this"):
                return cast(Callable[..., T], function)(caller, **arguments)

        OPERATIONS[name_of(function)] = checked, role
        return checked

    return register


def name_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def named_arguments(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """An operation's arguments by name, without its caller."""
    return dict(list(inspect.signature(function).bind(None, *args, **kwargs).arguments.items())[1:])


@cache
def adapter(function: Callable[..., Any], name: str) -> TypeAdapter[Any]:
    """For one of an operation's parameters, or for its "return"."""
    return TypeAdapter(function.__annotations__[name])
