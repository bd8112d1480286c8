"""Options that several commands share, and reading their values."""

import json
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

if TYPE_CHECKING:
    from medreview.models.providers import ModelChoice

Texts = list[str] | None
Run = Annotated[str, typer.Argument(metavar="RUN", help="A run's id or name.")]
Scope = Annotated[str, typer.Argument(metavar="RUN", help="A run's id or name, or an audit's id.")]
SameIds = Annotated[
    bool, typer.Option("--same-ids", help="The runs' ids mean the same: pair items that have no input by id.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
JudgeHeaders = Annotated[
    Texts, typer.Option("--judge-header", metavar="'NAME: VALUE'", help="One for every judge. Never stored.")
]
Verbose = Annotated[
    bool, typer.Option("-v", "--verbose", help="Print the settings, and progress every second.")
]
Judges = Annotated[
    Texts,
    typer.Option(
        "--judge", help="A saved judge (NAME or NAME@2), a judge file, or one of the run's. Repeat it."
    ),
]
JudgeModels = Annotated[
    Texts, typer.Option("--judge-model", help="A model as a judge. Repeat it for a panel.")
]
JudgeUrls = Annotated[Texts, typer.Option("--judge-base-url", help="One for all judges, or one for each.")]
JudgeKeys = Annotated[
    Texts, typer.Option("--judge-api-key", help="One for all judges, or one for each. Never stored.")
]
JudgeSampling = Annotated[
    str | None, typer.Option(metavar="JSON", help="Sent to every judge, over temperature 0.")
]
Prices = Annotated[
    Texts, typer.Option("--price", metavar="MODEL=IN/OUT", help="Dollars for a million tokens.")
]
RunMaxCost = Annotated[float | None, typer.Option(help="Pause the run when it has cost this many dollars.")]
NewMaxCost = Annotated[float | None, typer.Option(help="A new spending cap in dollars; 0 for none.")]
JobMaxCost = Annotated[
    float | None, typer.Option("--max-cost", help="Pause when this job has cost so many dollars.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the calls, cost and hosts; spend nothing.")]
TeacherKey = Annotated[str | None, typer.Option(help="The teacher's key. Never stored.")]
TeacherHeaders = Annotated[
    Texts, typer.Option(metavar="'NAME: VALUE'", help="An HTTP header for the teacher. Never stored.")
]


class StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)


class StrictGroup(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)


def _refuse_repeats(command: TyperCommand | TyperGroup, context: typer.Context, arguments: list[str]) -> None:
    """A flag that takes one value may be given once. The parser would keep the last and drop the rest."""
    _, _, given = command.make_parser(context).parse_args(list(arguments))
    for flag, times in Counter(given).items():
        if times == 1 or not isinstance(flag, TyperOption) or flag.multiple:
            continue
        # A switch with no opposite says the same each time.
        if not flag.is_flag or flag.secondary_opts:
            raise typer.BadParameter(f"it is given {times} times. Give it once.", context, flag)


def pairs(entries: Texts, flag: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for entry in entries or []:
        name, equals, value = entry.partition("=")
        if not (name := name.strip()) or not equals:
            raise typer.BadParameter("write it as NAME=VALUE.", param_hint=flag)
        if values.setdefault(name, value) != value:
            raise typer.BadParameter(f"{name} is given two values. Give it one.", param_hint=flag)
    return values


def priced(entries: Texts, *choices: "ModelChoice") -> "list[ModelChoice]":
    from medreview.models.providers import read_price

    prices = {name: read_price(text) for name, text in pairs(entries, "--price").items()}
    if unknown := prices.keys() - {choice.name for choice in choices}:
        raise typer.BadParameter(f"{unknown.pop()} is not a model or judge named here.", param_hint="--price")
    return [choice.but(price=prices.get(choice.name)) for choice in choices]


def judges_named(
    judges: Texts,
    models: Texts,
    urls: Texts,
    keys: Texts,
    headers: Texts,
    sampling: str | None,
    prices: Texts,
) -> "list[ModelChoice]":
    """From the flags that choose judges, in the order in which commands list them."""
    from medreview.client.scripting import pair_judges

    fields, lines = json_object(sampling, "--judge-sampling-args"), http_headers(headers, "--judge-header")
    return priced(
        prices, *pair_judges(models or [], urls or [], keys or [], fields, None, lines, judges or [])
    )


def http_headers(entries: Texts, flag: str) -> dict[str, str]:
    from medreview.models.credentials import read_headers

    headers: dict[str, str] = {}
    for entry in entries or []:
        for name, value in read_headers([entry]).items():
            if name.lower() in map(str.lower, headers):
                raise typer.BadParameter(f"{name} is given twice. Give it once.", param_hint=flag)
            headers[name] = value
    return headers


def strict_json(text: str) -> Any:
    """Raises ValueError also for what could not be sent or stored: NaN, or half of a surrogate pair."""
    parsed = json.loads(text)
    json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
    return parsed


def json_object(text: str | None, flag: str) -> dict[str, Any]:
    try:
        parsed = strict_json(text or "{}")
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        raise typer.BadParameter("give a JSON object, such as '{\"seed\": 1}'.", param_hint=flag)
    return parsed
