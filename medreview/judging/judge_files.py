"""Judges as TOML files, and from a file's fields to a recipe and back."""

import json
import re
import unicodedata
from pathlib import Path

import tomlkit
from tomlkit.exceptions import ConvertError

from medreview.errors import MedreviewError, plain_errors
from medreview.judging.prompt import DEFAULT_PROMPT, full_template, without_closing
from medreview.models.baselines import find_rule
from medreview.models.credentials import VARIABLE_NAME
from medreview.models.providers import RESERVED, request_fields
from medreview.models.services import clean_url
from medreview.records import PANEL, TUNED, Judge, JudgeFile, Recipe
from medreview.tables.toml_files import read_toml
from medreview.text import text_digest

JUDGE_SAMPLING = {"temperature": 0}
_NAME = re.compile(r"\w[\w .+-]{0,59}")
_NUMERIC = ("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "seed")
_MOST_BYTES = 5_000_000


def is_judge_file(name: str) -> bool:
    return name.lower().endswith(".toml")


def read_judge_file(path: Path) -> JudgeFile:
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise MedreviewError(f"{path.name} is over 5 MB, so it is no judge file. Choose another.")
    fields = read_toml(path)
    if any(name.lower() in ("key", "api_key") for name in fields):
        raise MedreviewError(
            f"{path.name} holds a key, which a judge file never may. Remove it, and put the name of the "
            "variable that has it in api_key_var."
        )
    with plain_errors(f"{path.name} needs mending"):
        described = JudgeFile.model_validate(fields)
    # Some editors write "ë" as two characters, and nobody would type the name that way.
    described = described.but(name=unicodedata.normalize("NFC", described.name))
    try:
        recipe_of(described)
    except MedreviewError as error:
        raise MedreviewError(f"{path.name} needs mending. {error}") from error
    return described


def as_toml(described: JudgeFile) -> str:
    document = tomlkit.document()
    fields = described.model_dump(exclude_defaults=True)
    # TOML puts tables after plain values.
    for name in sorted(fields, key=lambda name: name in ("sampling", "examples")):
        value = fields[name]
        if name == "prompt" and "\r" not in value:
            # TOML drops a line break that follows the opening quotes.
            value = tomlkit.string(f"\n{value}", multiline=True)
        elif name in ("guidelines", "taught_by"):
            value = tomlkit.item(value).multiline(True)
        try:
            document[name] = value
        except ConvertError as error:
            raise MedreviewError(
                f"{described.name} has a null among its sampling arguments, which TOML cannot hold. "
                "Edit it into a version without one."
            ) from error
    return document.as_string()


def recipe_of(described: JudgeFile) -> Judge:
    """Refuses a judge that could not be used."""
    _check_name(described.name)
    _check_address(described)
    guidelines = [" ".join(line.split()) for line in described.guidelines if line.strip()]
    if described.model.startswith("baseline:"):
        find_rule(described.model.removeprefix("baseline:"), judge=True)
        if described.prompt or guidelines or described.examples or described.sampling:
            raise MedreviewError(
                f"{described.model} counts words, and reads no prompt, guideline, example or sampling "
                "argument. Leave those out, or choose another model."
            )
        return Recipe(model=described.model).as_judge()
    return Recipe(
        model=described.model,
        prompt=full_template(described.prompt or DEFAULT_PROMPT),
        guidelines=guidelines,
        examples=described.examples,
        sampling=_checked_sampling(JUDGE_SAMPLING | described.sampling),
    ).as_judge()


def lessons_in(described: JudgeFile) -> set[str]:
    """The dialogues that taught a judge: those that its file lists, and those of its examples."""
    return {*described.taught_by, *(text_digest(example.input) for example in described.examples)}


def describe(name: str, recipe: Recipe, base_url: str | None, api_key_var: str | None) -> JudgeFile:
    return JudgeFile(
        name=name,
        model=recipe.model,
        base_url=base_url,
        api_key_var=api_key_var,
        prompt=without_closing(recipe.prompt) or None,
        guidelines=recipe.guidelines,
        examples=recipe.examples,
        sampling=recipe.sampling,
    )


def name_for(model: str) -> str:
    """A name to save a judge under that is known only by its model."""
    provider, _, rest = model.partition(":")
    bare = (rest if provider in RESERVED else model).rpartition("/")[2]
    return re.sub(r"[^\w .+-]+", "-", bare).strip("-. +")[:60] or "judge"


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or is_judge_file(name):
        raise MedreviewError(
            "A judge's name has up to 60 letters, digits, spaces, dots and dashes, such as strict. "
            "Its version is added for you."
        )
    if name.casefold() in (PANEL, TUNED):
        raise MedreviewError(f"“{name}” is what the mean of the judges is called. Choose another name.")


def _check_address(described: JudgeFile) -> None:
    if described.base_url:
        clean_url(described.base_url)
        if described.model.startswith(("local:", "baseline:")):
            raise MedreviewError(f"{described.model} is at no address. Leave base_url out.")
    # Someone may have put the key itself here, so the refusal does not repeat it.
    if described.api_key_var and not VARIABLE_NAME.fullmatch(described.api_key_var):
        raise MedreviewError("api_key_var is the name of a variable, in capitals, such as MY_KEY. Mend it.")


def _checked_sampling(sampling: dict[str, object]) -> dict[str, object]:
    fields = request_fields(sampling)
    for name in _NUMERIC:
        if not isinstance(fields.get(name), int | float | None):
            raise MedreviewError(f"The sampling argument {name} must be a number, with no quotes. Mend it.")
    try:
        json.dumps(fields, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise MedreviewError(
            "The sampling arguments may hold only texts, numbers, true and false, and lists and tables of "
            "those. Mend them."
        ) from error
    return fields
