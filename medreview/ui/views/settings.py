"""People, providers and backups."""

from dataclasses import dataclass, field

from medreview.api import admin, providers
from medreview.api.access import Caller
from medreview.api.providers import ProviderState
from medreview.text import listing
from medreview.ui.views.base import Fields, Query, ViewReply, action, show, view
from medreview.ui.views.pieces import Button, Tag

_ROLES = [("reviewer", "Reviewer"), ("viewer", "Viewer"), ("admin", "Admin")]


@dataclass(frozen=True)
class PersonRow:
    name: str
    role: str
    controls: list[Button]
    tags: list[Tag] = field(default_factory=list)


@dataclass(frozen=True)
class ProviderSection:
    provider: ProviderState
    tags: list[Tag]
    key_label: str
    header_hint: str
    model_label: str
    controls: list[Button]


@view("settings")
def settings(caller: Caller, query: Query) -> ViewReply:
    people = [_person_row(name, role) for name, role in admin.people(caller).items()]
    return show(
        "settings",
        "Settings",
        people=[*people, *map(_invited_row, admin.invited(caller))],
        has_accounts=bool(people),
        roles=_ROLES,
        usual_role="reviewer" if people else "admin",
        providers=[_provider_section(provider) for provider in providers.all_providers(caller)],
        offline=providers.offline(caller),
        durable=caller.workspace.durability is not None,
    )


def _person_row(name: str, role: str) -> PersonRow:
    fields = {"name": name}
    reset = Button(
        "Reset the password",
        "reset_password",
        fields,
        confirm=f"Give {name} a new password, and sign them out?",
    )
    remove = Button(
        "Remove",
        "remove_person",
        fields,
        "danger",
        f"Remove {name}? Their ratings stay, and any shares are handed on.",
    )
    return PersonRow(name, role, [reset, remove])


def _invited_row(invited: admin.Invited) -> PersonRow:
    name = invited.name
    state = (
        Tag("Link expired", "warn") if invited.has_expired else Tag(f"Invited until {invited.expires:%d %b}")
    )
    again = Button(
        "Make a new link",
        "invite",
        {"name": name, "role": invited.role},
        confirm=f"Make a new link for {name}? The earlier one stops working.",
    )
    withdraw = Button("Withdraw", "remove_person", {"name": name}, "danger", f"Withdraw the link of {name}?")
    return PersonRow(name, invited.role, [again, withdraw], [state])


def _provider_section(provider: ProviderState) -> ProviderSection:
    tags, controls = [], []
    if provider.has_key:
        tags.append(Tag("✓ Key set", "good"))
    elif provider.needs_key:
        tags.append(Tag("No key"))
    if provider.has_typed_key:
        controls.append(Button("Forget what was typed", "forget_key", {"base_url": provider.base_url}))
    if provider.saved:
        controls.append(
            Button(f"Remove {provider.name}", "remove_provider", {"name": provider.name}, "danger")
        )
    return ProviderSection(
        provider=provider,
        tags=tags,
        key_label=f"Key, or set {provider.key_var}" if provider.key_var else "Key",
        header_hint=listing(provider.header_names) or "Optional. Name: value",
        model_label="A deployment to try" if provider.name == "azure" else "A model to try",
        controls=controls,
    )


@action
def invite(caller: Caller, fields: Fields) -> ViewReply:
    return show("invited", invited=admin.invite(caller, fields["name"], fields["role"]))


@action
def add_person(caller: Caller, fields: Fields) -> ViewReply:
    password = admin.add_person(caller, fields["name"], fields["role"], fields.get("password") or None)
    return _password(fields["name"], None if fields.get("password") else password)


@action
def reset_password(caller: Caller, fields: Fields) -> ViewReply:
    return _password(fields["name"], admin.reset_password(caller, fields["name"]))


@action
def remove_person(caller: Caller, fields: Fields) -> ViewReply:
    admin.remove_person(caller, fields["name"])
    return ViewReply(message=f"Removed {fields['name']}. Their ratings stay, and any shares are handed on.")


@action
def add_provider(caller: Caller, fields: Fields) -> ViewReply:
    return ViewReply(message=f"Saved {providers.add(caller, fields['name'], fields['base_url'])}.")


@action
def remove_provider(caller: Caller, fields: Fields) -> ViewReply:
    providers.remove(caller, fields["name"])
    return ViewReply(message=f"Removed {fields['name']}.")


@action
def forget_key(caller: Caller, fields: Fields) -> ViewReply:
    providers.forget_key(caller, fields["base_url"])
    return ViewReply(message="The typed key and headers are forgotten.")


@action
def test_provider(caller: Caller, fields: Fields) -> ViewReply:
    providers.connect(
        caller, fields["name"], fields.get("base_url", ""), fields.get("key", ""), fields.get("header", "")
    )
    if model := str(fields.get("model", "")).strip():
        providers.try_model(caller, f"{fields['name']}:{model}")
        return ViewReply(message=f"{model} at {fields['name']} answered.")
    offered = providers.models(caller, fields["name"])
    if fields["name"] == "azure":
        return ViewReply(message="Azure answered. To test a deployment too, name it.")
    return ViewReply(
        message=f"{fields['name']} answered with {len(offered):,} models. To test the key too, name one."
    )


def _password(name: str, password: str | None) -> ViewReply:
    """A page of its own, since the change may have signed this browser out."""
    return show("password", name=name, password=password)
