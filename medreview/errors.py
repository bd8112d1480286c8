"""The errors that a user is meant to read."""

import logging
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pydantic import ValidationError
from pydantic_core import ErrorDetails


class MedreviewError(Exception):
    """A refusal whose message names the cause and the remedy. It is shown without a traceback."""


class NotAllowed(MedreviewError):
    """The caller's role does not cover this operation."""


class IncompleteRubric(MedreviewError):
    """A page shows the `cause`, with a link in the place of the commands."""

    def __init__(self, cause: str, run: str) -> None:
        super().__init__(
            f"{cause} Fill in the rubric on the run's page. Or save it with `medreview rubric {run} > "
            f"rubric.toml`, write the questions in, and set it with `medreview rubric {run} rubric.toml`."
        )
        self.cause, self.run = cause, run


class InvalidFields(MedreviewError):
    """Values that a record refused. The message names each field as a file or a program does."""

    def __init__(self, error: ValidationError, subject: str = "") -> None:
        super().__init__(f"{subject}: {explain(error)}" if subject else explain(error))
        self.findings, self.subject = error.errors(), subject

    def in_words(self, labels: Mapping[str, str]) -> str:
        """The same refusal for a page, which knows each field by its label."""
        sentences: dict[str, str] = {}
        for finding in self.findings:
            names = [part for part in finding["loc"] if isinstance(part, str)] or [self.subject]
            label = next((labels[name] for name in reversed(names) if name in labels), None)
            if finding["type"] == "value_error":
                # Our own checks raise whole sentences.
                sentence = _problem(finding)
            elif label := label or names[-1].replace("_", " ").capitalize():
                sentence = f"“{label}” {_problem(finding)}"
            else:
                sentence = f"The value {_problem(finding)}"
            # A field that allows two types has a finding for each. The first is enough.
            sentences.setdefault(label or sentence, f"{sentence[0].upper()}{sentence[1:]}.")
        return " ".join(sentences.values())


# By pydantic's type of error. The braces are filled from the error's context.
_PROBLEMS = {
    "missing": "is needed",
    "extra_forbidden": "is not known; check its spelling",
    "greater_than": "must be more than {gt:,}",
    "greater_than_equal": "must be at least {ge:,}",
    "less_than": "must be less than {lt:,}",
    "less_than_equal": "must be at most {le:,}",
    "too_short": "needs at least {min_length:,}",
    "too_long": "may have at most {max_length:,}",
    "string_too_short": "must not be empty",
    "string_too_long": "may have at most {max_length:,} characters",
    "literal_error": "must be {expected}",
    "string_type": "must be text",
    "list_type": "must be a list",
    **dict.fromkeys(
        ("int_type", "int_parsing", "int_parsing_size", "int_from_float"), "must be a whole number"
    ),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "must be a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
}


def _problem(finding: ErrorDetails) -> str:
    if finding["type"] in _PROBLEMS:
        # Pydantic gives a float field's limit of 1 as 1.0.
        context = finding.get("ctx", {})
        whole = {name: int(n) for name, n in context.items() if isinstance(n, float) and n.is_integer()}
        return _PROBLEMS[finding["type"]].format_map(context | whole)
    return finding["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")


def explain(error: ValidationError) -> str:
    """Pydantic's findings as one sentence, without the offending values, which may be keys."""
    findings = []
    for finding in error.errors():
        place = " ".join(str(part + 1) if isinstance(part, int) else part for part in finding["loc"])
        separator = ": " if finding["type"] == "value_error" else " "
        findings.append(separator.join(filter(None, (place, _problem(finding)))))
    return "; ".join(findings) + "."


@contextmanager
def plain_errors(subject: str = "") -> Iterator[None]:
    """For building records from what a user typed."""
    try:
        yield
    except ValidationError as error:
        raise InvalidFields(error, subject) from error


@contextmanager
def within_memory(purpose: str) -> Iterator[None]:
    """A file that is within the limits can still be too much for a small machine."""
    try:
        yield
    except MemoryError as error:
        traceback.clear_frames(error.__traceback__)  # They hold what filled the memory.
        raise MedreviewError(
            f"There is not enough memory {purpose}. Split the data, or use a machine with more memory."
        ) from None


def log_safely(log: logging.Logger, error: BaseException) -> str:
    """Log where an unforeseen error arose, and return what to tell the user.

    Its message is left out of both, since it may quote a dialogue or a key.
    """
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return f"medreview met an internal error ({type(error).__name__}). Its log says where; please report it."
