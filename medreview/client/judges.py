"""The Python functions for saved judges."""

import os

from medreview.api import judges as saved_judges
from medreview.api.judges import ListedJudge
from medreview.client.sessions import connect
from medreview.judging.judge_files import as_toml, read_judge_file
from medreview.settings import absolute


def judges() -> list[ListedJudge]:
    """Every version of every saved judge, with its evidence, as `medreview judges` lists them."""
    with connect() as session:
        return session(saved_judges.listed)


def add_judge(path: str | os.PathLike[str]) -> str:
    """Save a judge file, and return its NAME@V. If its name is taken, it becomes the next version."""
    described = read_judge_file(absolute(path))
    with connect() as session:
        return session(saved_judges.save, described).judge.key


def export_judge(name: str) -> str:
    """The text of a saved judge's file. If it has examples, that holds the text of their dialogues."""
    with connect() as session:
        return as_toml(session(saved_judges.version, name).file)


def remove_judge(name: str) -> list[str]:
    """Remove NAME@V or, by its name alone, every version.

    Returns those removed. Runs keep their judgments.
    """
    with connect() as session:
        return [saved.key for saved in session(saved_judges.remove, name)]
