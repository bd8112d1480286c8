"""Putting the app on a Hugging Face Space, with a private bucket that outlives its restarts."""

import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

import httpx2
from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    SpaceInfo,
    SpaceStage,
    Volume,
    get_token,
)
from huggingface_hub.errors import HfHubHTTPError

from medreview import interrupts, settings
from medreview.accounts import ADMIN, SHORTEST_PASSWORD
from medreview.errors import MedreviewError
from medreview.text import count, listing

Visibility = Literal["protected", "private", "public"]

PASSWORD = "MEDREVIEW_ADMIN_PASSWORD"
DURABLE_DIR, MOUNTED = "MEDREVIEW_DURABLE_DIR", "MEDREVIEW_DURABLE_MOUNTED"
MOUNT = "/durable"

PLAN = "A Gradio Space, and protected visibility, need a paid Hugging Face plan: PRO, Team or Enterprise."
WARNING = "A Space is no place for identifiable patient data. Use public or de-identified text only."

_PART = r"\w(?:(?!--|\.\.)[\w.-]){0,89}(?<![.-])"
_SPACE_ID = re.compile(f"{_PART}/{_PART}", re.ASCII)
_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]*")
_LEFT_OUT = re.compile(r"(^|/)(\.|_bundled/|__pycache__/)|\.(pyc|duckdb|wal)$")
# What the Hub puts in a new Space.
_BLANK = {"README.md", ".gitattributes"}
_APP_FILE = "medreview/settings.py"
_ANSWER_SECONDS = 20
_HUB_ERRORS = (HfHubHTTPError, httpx2.HTTPError, ConnectionError)


@dataclass(frozen=True)
class Deployment:
    space: str
    # None: protected for a new Space, and unchanged for an old one.
    visibility: Visibility | None
    # By path in the Space.
    files: Mapping[str, Path]
    # Set whether or not the Space has them.
    secrets: Mapping[str, str] = field(repr=False)
    # For a Space that has no admin password yet. With None, one is made up.
    first_password: str | None = field(repr=False)

    @property
    def bucket(self) -> str:
        return f"{self.space}-data"

    @property
    def likely_address(self) -> str:
        return f"https://{re.sub(r'[^a-z0-9]+', '-', self.space.lower())}.hf.space"


def prepare(
    space: str, visibility: Visibility | None, secret_names: Sequence[str], environment: Mapping[str, str]
) -> Deployment:
    """Check all that can be checked without a request."""
    if not _SPACE_ID.fullmatch(space):
        raise MedreviewError(f"{space!r} is not a Space's id. Write it as OWNER/SPACE, such as team/audit.")
    password = environment.get(PASSWORD) or None
    if password and len(password) < SHORTEST_PASSWORD:
        raise MedreviewError(f"{PASSWORD} needs at least {SHORTEST_PASSWORD} characters. Set a longer one.")
    named = {name: _secret(name, environment) for name in secret_names}
    return Deployment(space, visibility, _app_files(), named, password)


def describe(deployment: Deployment) -> Iterator[str]:
    """What `deploy` would do. It names the secrets, and never shows them."""
    asked = deployment.visibility
    yield f"Create the Space {deployment.space} as {asked or 'protected'}, if it does not exist."
    yield "If it has the app already, pause it, so that the old app and the new never run together."
    if asked:
        yield f"If it exists, make it {asked}."
    yield (
        f"Unless it has a durable folder, mount the private bucket {deployment.bucket} at {MOUNT}, "
        f"and set the variables {DURABLE_DIR} and {MOUNTED}."
    )
    if PASSWORD not in deployment.secrets:
        value = "that variable's value" if deployment.first_password else "a made-up password, shown once"
        yield f"Unless it has the secret {PASSWORD}, set it to {value}."
    for name in deployment.secrets:
        yield f"Set the secret {name}."
    yield f"Upload these {count(len(deployment.files), 'file')}, and delete any others under medreview/:"
    yield from (f"  {path}" for path in deployment.files)
    yield "If it is paused, start it again. Nobody can rate until it has been built."
    if asked == "private":
        yield _private_notice(deployment)
    else:
        yield f"Unless it is private, the address for clinicians is likely to be {deployment.likely_address}"


def deploy(deployment: Deployment) -> Iterator[str]:
    """Say each step once it is done. After a failure at any of them, it is safe to begin again."""
    token = get_token()
    if not token:
        raise MedreviewError(
            "There is no Hugging Face token. Set HF_TOKEN to one that may write, or run: hf auth login"
        )
    hub, name = HfApi(token=token), deployment.space
    with _plain_refusals(deployment):
        space = _find_space(hub, name)
        volumes = list(space.runtime.volumes or []) if space and space.runtime else []
        variables = hub.get_space_variables(name) if space else {}
        folder = variables[DURABLE_DIR].value if DURABLE_DIR in variables else None
        volume = _durable_volume(deployment, volumes, folder)
        bucket_exists = _check_bucket(hub, volume.source)

        if space is None:
            visibility = deployment.visibility or "protected"
            hub.create_repo(name, repo_type="space", space_sdk="gradio", visibility=visibility)
            yield f"Created the {visibility} Space {name}."
        if not bucket_exists:
            hub.create_bucket(volume.source, private=True)

        def changes() -> Iterator[str]:
            if volume not in volumes:
                hub.set_space_volumes(name, [*volumes, volume])
            if not _holds(volume, folder):
                hub.add_space_variable(name, DURABLE_DIR, volume.mount_path)
            if MOUNTED not in variables:
                hub.add_space_variable(name, MOUNTED, "true")
            yield f"Runs and ratings are kept in the private bucket {volume.source}."
            # The app and a wider audience come last, so that neither is ever without sign-in.
            yield from _set_secrets(hub, deployment)
            yield _upload(hub, deployment, _files_of(space) if space else set())
            if space and deployment.visibility:
                hub.update_repo_settings(name, repo_type="space", visibility=deployment.visibility)

        if space and space.runtime and space.runtime.stage == SpaceStage.PAUSED:
            yield f"The Space is paused already. {_how_to_start(name)}"
            yield from changes()
            yield _start(hub, name)
        elif space and _APP_FILE in _files_of(space):
            yield from _while_paused(hub, name, changes())
        else:
            yield from changes()
        yield _directions(hub.space_info(name), deployment)


def _while_paused(hub: HfApi, name: str, changes: Iterator[str]) -> Iterator[str]:
    """Stop the old app, make the changes, and start the Space again however they end.

    A commit, or a change of settings, starts a new app while the old one still serves, and the two then share
    the durable folder. A paused Space starts none until it is restarted.
    """
    # Said beforehand, because a kill or a second Ctrl-C leaves no chance to say it.
    yield f"Pausing the Space for the update. {_how_to_start(name)}"
    with interrupts.deferred():
        try:
            is_paused = _pause(hub, name)
        except _HUB_ERRORS:  # Only the answer may have been lost.
            yield _try_to_start(hub, name)
            raise
        if not is_paused:
            yield "This token may not pause the Space, so its old app will serve until the new one is up."
            yield from changes
            return
        try:
            for step in changes:
                yield step
                interrupts.check()
        except GeneratorExit:  # Nobody reads the steps any more.
            _try_to_start(hub, name)
            raise
        except BaseException:
            yield f"The update broke off. {_try_to_start(hub, name)}"
            raise
        yield _start(hub, name)


def _pause(hub: HfApi, name: str) -> bool:
    try:
        hub.pause_space(name)
    except HfHubHTTPError as error:
        if error.response.status_code == 403:
            return False
        raise
    return True


def _start(hub: HfApi, name: str) -> str:
    try:
        hub.restart_space(name)
    except _HUB_ERRORS as error:
        cause = error.response.status_code if isinstance(error, HfHubHTTPError) else "no answer"
        raise MedreviewError(
            f"Hugging Face did not start the Space ({cause}), so it may still be paused, with nobody able "
            f"to rate. Restart it at {_page(name)}/settings"
        ) from error
    return "Started the Space again."


def _try_to_start(hub: HfApi, name: str) -> str:
    """After another failure, which is the one to raise."""
    try:
        return _start(hub, name)
    except MedreviewError as error:
        return str(error)


def _how_to_start(name: str) -> str:
    return f"If this command stops before it is started again, restart it at {_page(name)}/settings"


def _page(name: str) -> str:
    return f"https://huggingface.co/spaces/{name}"


def _secret(name: str, environment: Mapping[str, str]) -> str:
    # Whatever is not a variable's name may be a key, so it is not repeated.
    if not _VARIABLE.fullmatch(name):
        raise MedreviewError("--secret takes the name of a variable, such as OPENAI_API_KEY, not its value.")
    if name == DURABLE_DIR:
        raise MedreviewError(f"{DURABLE_DIR} is set for you, and is no secret. Leave it out.")
    value = environment.get(name, "")
    if not value.strip():
        raise MedreviewError(f"{name} is not set here, so it cannot become a secret. Set it first.")
    return value if name == PASSWORD else value.strip()


def _app_files() -> dict[str, Path]:
    """Laid out as the repository is, whether this is a checkout or an installed wheel."""
    files = {name: settings.BUNDLED / name for name in ("app.py", "README.md", "requirements.txt")}
    if missing := [name for name, path in files.items() if not path.is_file()]:
        raise MedreviewError(f"This installation lacks {listing(missing)}. Install medreview again.")
    for prefix, folder in (("data", settings.BUNDLED / "data"), ("medreview", settings.PACKAGE)):
        for path in sorted(folder.rglob("*")):
            name = f"{prefix}/{path.relative_to(folder).as_posix()}"
            if path.is_file() and not _LEFT_OUT.search(name):
                files[name] = path
    return files


def _files_of(space: SpaceInfo) -> set[str]:
    return {file.rfilename for file in space.siblings or []}


def _find_space(hub: HfApi, name: str) -> SpaceInfo | None:
    try:
        space = hub.space_info(name, timeout=_ANSWER_SECONDS)
    except HfHubHTTPError as error:
        if error.response.status_code == 404:
            return None
        raise
    files = _files_of(space)
    if _APP_FILE not in files and not (space.sdk == "gradio" and files <= _BLANK):
        raise MedreviewError(f"The Space {name} holds another app, and was left alone. Choose another name.")
    return space


def _holds(volume: Volume, folder: str | None) -> bool:
    return folder is not None and PurePosixPath(folder).is_relative_to(volume.mount_path)


def _durable_volume(deployment: Deployment, volumes: list[Volume], folder: str | None) -> Volume:
    """The bucket that holds the ratings already, if any does: with a new one the app would start empty."""
    writable = [volume for volume in volumes if volume.type == "bucket" and not volume.read_only]
    in_use = [volume for volume in writable if _holds(volume, folder)]
    ours = [volume for volume in writable if volume.source == deployment.bucket]
    if in_use or ours:
        return (in_use or ours)[0]
    if taken := [volume.source for volume in volumes if volume.mount_path == MOUNT]:
        raise MedreviewError(
            f"{deployment.space} has {taken[0]} mounted at {MOUNT}, where its durable folder would go. "
            "Move that volume in the Space's settings."
        )
    return Volume(type="bucket", source=deployment.bucket, mount_path=MOUNT)


def _check_bucket(hub: HfApi, bucket: str) -> bool:
    """Whether it exists. A public one is refused."""
    try:
        private = hub.bucket_info(bucket).private
    except HfHubHTTPError as error:
        if error.response.status_code == 404:
            return False
        raise
    if not private:
        raise MedreviewError(
            f"The bucket {bucket} is public, so anyone could read the runs and ratings. Make it private, "
            "or choose another name for the Space."
        )
    return True


def _set_secrets(hub: HfApi, deployment: Deployment) -> Iterator[str]:
    if PASSWORD not in deployment.secrets:
        yield _ensure_password(hub, deployment)
    for name, value in deployment.secrets.items():
        hub.add_space_secret(deployment.space, name, value)
        yield f"Set the secret {name}."


def _ensure_password(hub: HfApi, deployment: Deployment) -> str:
    if PASSWORD in hub.get_space_secrets(deployment.space):
        return f"The admin password is unchanged. To replace it, set {PASSWORD} and add --secret {PASSWORD}."
    password = deployment.first_password or secrets.token_urlsafe(18)
    hub.add_space_secret(deployment.space, PASSWORD, password)
    if deployment.first_password:
        return f"Sign in as {ADMIN}, with the password in {PASSWORD}."
    return f"Sign in as {ADMIN}. Keep this password, which is shown only now: {password}"


def _upload(hub: HfApi, deployment: Deployment, present: set[str]) -> str:
    stale = sorted(path for path in present - deployment.files.keys() if path.startswith("medreview/"))
    hub.create_commit(
        deployment.space,
        [
            *(CommitOperationAdd(name, path) for name, path in deployment.files.items()),
            *(CommitOperationDelete(name) for name in stale),
        ],
        repo_type="space",
        commit_message=f"Deploy medreview {settings.VERSION}",
    )
    data = listing(name for name in deployment.files if name.startswith("data/"))
    return f"Uploaded medreview {settings.VERSION}, with {data}."


def _private_notice(deployment: Deployment) -> str:
    return (
        "The Space is private, so it has no address for clinicians. Only its owner and collaborators can "
        f"open it, at {_page(deployment.space)}. For clinicians, deploy with --visibility protected."
    )


def _directions(space: SpaceInfo, deployment: Deployment) -> str:
    if space.visibility == "private":
        return _private_notice(deployment)
    # In the Hub's own page the app is in a frame, where browsers may block its cookie.
    return f"Once the Space has been built, give clinicians {space.host or deployment.likely_address}"


@contextmanager
def _plain_refusals(deployment: Deployment) -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        status, owner = error.response.status_code, deployment.space.partition("/")[0]
        said = error.server_message or "no reason"
        for value in filter(None, [*deployment.secrets.values(), deployment.first_password]):
            said = said.replace(value, "[secret]")
        advice = {
            401: "The token is not valid. Set HF_TOKEN to a new one, or run: hf auth login",
            402: PLAN,
            403: f"Use a token that may write Spaces and buckets of {owner}.",
        }.get(status, "It is safe to run the command again.")
        raise MedreviewError(f"Hugging Face answered {status} ({said.rstrip('.')}). {advice}") from error
    except (httpx2.HTTPError, ConnectionError) as error:
        raise MedreviewError(
            f"Hugging Face could not be reached ({error}). Check the network, and run the command again."
        ) from error
    except ValueError as error:  # The client's word for a README whose front matter the Hub rejects.
        raise MedreviewError(f"The app was not deployed: {error}") from error
