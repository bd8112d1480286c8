"""From a typed name to an address and a key. A key goes only to the address that it was given for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from medreview.errors import MedreviewError
from medreview.models.credentials import VARIABLE_NAME, Credentials, read_headers
from medreview.models.services import (
    AZURE_ENDPOINT,
    BUILT_IN,
    Service,
    azure_url,
    clean_url,
    host,
    likely_provider,
)
from medreview.records import JudgeFile, ModelSpec, Name, Price, Provider, Record
from medreview.text import listing

JUDGE_KEY = "JUDGE_API_KEY"
RESERVED = (*BUILT_IN, "local", "baseline")

# Variables whose key belongs to one provider.
_PROVIDER_KEY = re.compile(
    "|".join([*filter(None, (s.key_var for s in BUILT_IN.values())), r"MEDREVIEW_KEY_\w+"])
)
_ADDRESSES = "|".join([AZURE_ENDPOINT, *(f"{name.upper()}_BASE_URL" for name in BUILT_IN)])
_VARIABLES = re.compile(rf"{_PROVIDER_KEY.pattern}|{JUDGE_KEY}|{_ADDRESSES}|MEDREVIEW_HEADERS_\w+")
# Sampling arguments are stored, so those that would hold a key are refused too.
_NOT_SAMPLING = ("model", "messages", "stream", "api_key", "extra_headers")
_NO_CREDENTIALS = Credentials()

# A name may be a model's, a saved judge's and what a run calls one of its judges, all at once.
NameSource = Literal["models", "saved judges", "run's judges"]


class ModelChoice(Record):
    """A model as a user names it."""

    name: Name
    base_url: str | None = None
    key: Annotated[str | None, Field(repr=False)] = None
    key_var: str | None = None
    headers: Annotated[dict[str, str], Field(repr=False)] = {}
    sampling: dict[str, Any] = {}
    price: Price | None = None
    # For a judge: the content of its file, or else where `name` is looked for first.
    file: JudgeFile | None = None
    look_first: NameSource = "models"


class ModelWithKey(NamedTuple):
    spec: ModelSpec
    credentials: Credentials = _NO_CREDENTIALS

    def but(self, **changes: Any) -> "ModelWithKey":
        return ModelWithKey(self.spec.but(**changes), self.credentials)


def provider_variables(environment: Mapping[str, str], also: Iterable[str | None] = ()) -> dict[str, str]:
    """The part of an environment that concerns providers."""
    named = set(also)
    return {
        k: v.strip() for k, v in environment.items() if v.strip() and (k in named or _VARIABLES.fullmatch(k))
    }


@dataclass
class ProviderRegistry:
    """The providers and keys that one caller has."""

    variables: Mapping[str, str] = field(repr=False)
    saved: Iterable[Provider] = ()
    # What was typed in the browser, by address.
    typed: Mapping[str, Credentials] = field(default_factory=dict, repr=False)

    @cached_property
    def services(self) -> dict[str, Service]:
        services = {
            name: service._replace(base_url=self._address(service)) for name, service in BUILT_IN.items()
        }
        for provider in self.saved:
            unnamed = Service(provider.name, provider.name, provider.base_url)
            service = services.get(provider.name, unnamed)
            # A saved address has a variable of its own, so that saving one cannot redirect another's key.
            own_variable = "MEDREVIEW_KEY_" + provider.name.upper()
            if service is unnamed or service.base_url != provider.base_url or own_variable in self.variables:
                service = service._replace(base_url=provider.base_url, key_var=own_variable, needs_key=False)
            services[provider.name] = service
        return services

    def has_key(self, service: Service) -> bool:
        return (
            bool(self.typed.get(service.base_url, _NO_CREDENTIALS).key) or service.key_var in self.variables
        )

    def resolve(self, choice: ModelChoice, *, judge: bool = False) -> ModelWithKey:
        spec = ModelSpec(
            name=choice.name, kind="endpoint", sampling=request_fields(choice.sampling), price=choice.price
        )
        prefix, _, rest = choice.name.partition(":")
        if choice.base_url and prefix == "azure" and rest:
            service, model = self._service_at(azure_url(choice.base_url), "azure"), rest
        elif choice.base_url:
            service, model = self._service_at(clean_url(choice.base_url)), choice.name
        elif prefix in ("local", "baseline") and rest:
            if choice.headers:
                raise MedreviewError(f"{choice.name} is at no address, so it takes no header. Leave it out.")
            return ModelWithKey(spec.but(kind=prefix, model=rest))
        else:
            service, model = self._pick(choice, judge)
        provider = service.name if service.name in BUILT_IN else likely_provider(service.base_url)
        spec = spec.but(
            model=model,
            base_url=service.base_url,
            provider=provider,
            concurrency=BUILT_IN[provider].concurrency if provider else None,
        )
        given = Credentials((choice.key or "").strip() or None, choice.headers)
        return self.unlock(self._with_key_source(spec, service, choice, judge), given)

    def unlock(self, spec: ModelSpec, given: Credentials = _NO_CREDENTIALS) -> ModelWithKey:
        """Find the key and headers of a model, which may be one that a run has stored.

        What was given or typed comes before any variable, since that is how a refused key is replaced.
        """
        service = self._service_at(spec.base_url or "")
        typed = self.typed.get(service.base_url, _NO_CREDENTIALS)
        lines = self.variables.get(service.headers_var, "").splitlines()
        lines += [f"{name}: {value}" for name, value in (typed.headers | given.headers).items()]
        headers = read_headers(lines)
        present = {name.lower() for name in headers}
        if missing := [name for name in spec.header_names if name.lower() not in present]:
            raise MedreviewError(
                f"{spec.name} needs the header {listing(missing)}, which is never stored. Give it again."
            )
        if key := given.key or typed.key:
            credentials = Credentials(key, headers)
        else:
            variable = spec.key_var or service.key_var
            credentials = Credentials(self._key_in(variable, spec), headers, f"the key in {variable}")
        if credentials.key and not (credentials.key.isascii() and credentials.key.isprintable()):
            raise MedreviewError(
                f"The key for {spec.name} holds a line break or another odd character. Copy it again."
            )
        provider = spec.provider or (service.name if service.name in BUILT_IN else "")
        return ModelWithKey(spec.but(header_names=sorted(headers), provider=provider), credentials)

    def _address(self, service: Service) -> str:
        """A built-in provider's address, which a variable may move."""
        moved_to = self.variables.get(f"{service.name.upper()}_BASE_URL")
        if service.name != "azure":
            return clean_url(moved_to or service.base_url)
        if moved_to:
            return clean_url(moved_to)
        return azure_url(self.variables[AZURE_ENDPOINT]) if AZURE_ENDPOINT in self.variables else ""

    def _with_key_source(
        self, spec: ModelSpec, service: Service, choice: ModelChoice, judge: bool
    ) -> ModelSpec:
        """`spec` with a note of where its key comes from, so that resuming can find it again."""
        if choice.key_var:
            # Naming a provider's variable for another address is as good as typing its key there.
            is_for_another_address = (
                choice.key_var != service.key_var and _PROVIDER_KEY.fullmatch(choice.key_var) is not None
            )
            return spec.but(key_var=choice.key_var, key_typed=is_for_another_address)
        if (choice.key or "").strip() or self.typed.get(service.base_url, _NO_CREDENTIALS).key:
            return spec.but(key_typed=True)
        if service.key_var in self.variables:
            return spec.but(key_var=service.key_var)
        if judge and JUDGE_KEY in self.variables and (choice.base_url or service.key_var):
            return spec.but(key_var=JUDGE_KEY)
        # A gateway may take its own header in place of a key.
        has_headers = (
            choice.headers or service.base_url in self.typed or service.headers_var in self.variables
        )
        if service.needs_key and not has_headers:
            raise MedreviewError(
                f"{choice.name} needs a key for {service.label}. Set {service.key_var}, or enter one."
            )
        return spec

    def _key_in(self, variable: str | None, spec: ModelSpec) -> str | None:
        # A provider's key goes only to its present address. A stored run may still have an earlier one.
        addresses = [service.base_url for service in self.services.values() if service.key_var == variable]
        if _PROVIDER_KEY.fullmatch(variable or "") and not spec.key_typed and spec.base_url not in addresses:
            raise MedreviewError(
                f"{spec.name} is at {spec.base_url}, which is no longer the address that {variable} is for. "
                "Set that address again, or give a key for it."
            )
        if variable and variable in self.variables:
            return self.variables[variable]
        if spec.key_var:
            # Someone may have given the key itself, in place of its variable's name.
            named = spec.key_var if VARIABLE_NAME.fullmatch(spec.key_var) else "the variable that -k names"
            raise MedreviewError(f"{spec.name} takes its key from {named}, which is not set. Set it.")
        if spec.key_typed:
            raise MedreviewError(
                f"The key for {spec.name} was typed in, and keys are never stored. Give it again."
            )
        return None

    def _service_at(self, url: str, name: str = "") -> Service:
        """The provider at an address, or else a nameless one. Of two, the one with a key."""
        there = [service for service in self.services.values() if url and service.base_url == url]
        return max(there, key=self.has_key, default=Service(name, host(url), url))

    def _pick(self, choice: ModelChoice, judge: bool) -> tuple[Service, str]:
        """The provider of a model that was named with no address, and the model's name there."""
        services, name = self.services, choice.name
        prefix, _, rest = name.partition(":")
        if prefix in services and rest:
            if not services[prefix].base_url:
                raise MedreviewError(
                    f"{name} needs the address of your Azure resource, such as "
                    f"https://NAME.openai.azure.com. Set {AZURE_ENDPOINT}, or enter it."
                )
            return services[prefix], rest
        openai, openrouter = services["openai"], services["openrouter"]
        is_openai = "/" not in name or name.startswith("openai/")
        if is_openai and self.has_key(openai):
            return openai, name.removeprefix("openai/")
        if "/" in name and self.has_key(openrouter):
            return openrouter, name
        # A key given for this model says nothing of its host, unless the name can only mean OpenAI.
        has_own_key = choice.key or choice.key_var or (judge and JUDGE_KEY in self.variables)
        if is_openai and has_own_key:
            return openai, name.removeprefix("openai/")
        wanted = ["OPENAI_API_KEY"] if is_openai else []
        if "/" in name:
            wanted.append("OPENROUTER_API_KEY")
        raise MedreviewError(
            f"No provider is set up for {name}. Set {' or '.join(wanted)}, give its address, or write it as "
            f"provider:name with one of {listing([*services, 'local', 'baseline'])}."
        )


def check_judge_key(specs: Iterable[ModelSpec]) -> None:
    hosts = {host(spec.base_url) for spec in specs if spec.key_var == JUDGE_KEY}
    if len(hosts) > 1:
        raise MedreviewError(
            f"{JUDGE_KEY} would go to more than one host ({listing(sorted(hosts))}). "
            "Give each judge its own key with --judge-api-key, or unset it."
        )


def request_fields(sampling: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of each request. The openai library puts those that it does not know in `extra_body`."""
    fields = dict(sampling)
    if isinstance(fields.get("extra_body"), dict):
        fields |= fields.pop("extra_body")
    if ours := [name for name in _NOT_SAMPLING if fields.get(name)]:
        raise MedreviewError(f"The sampling arguments may not set {listing(ours)}. Leave it out.")
    if fields.get("n", 1) != 1:
        raise MedreviewError("Only one reply a call is read, so n must be 1. For more, raise the rollouts.")
    return fields


def read_price(text: str) -> Price:
    try:
        read, written = map(float, text.replace("$", "").split("/"))
        return Price(input=read, output=written)
    except ValueError as error:
        raise MedreviewError(
            "Write a price as dollars for a million tokens in and out, such as 0.25/2."
        ) from error
