"""The repository is a Space as it stands, so its three descriptions of itself must agree."""

import re
import tomllib
from pathlib import Path

from huggingface_hub import SpaceCard
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
FRONT_MATTER = SpaceCard((ROOT / "README.md").read_text("utf-8")).data
LINES = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]


def pins():
    """The versions that a Space gets."""
    python = FRONT_MATTER.python_version
    space = {"python_version": python, "python_full_version": f"{python}.0", "sys_platform": "linux"}
    wanted = [pin for pin in map(Requirement, LINES) if not pin.marker or pin.marker.evaluate(space)]
    return {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in wanted}


def test_requirements_are_exact_pins_with_no_address():
    for pin in map(Requirement, LINES):
        assert pin.url is None and [spec.operator for spec in pin.specifier] == ["=="], pin


def test_every_dependency_is_pinned_within_its_range():
    pinned = pins()
    for dependency in map(Requirement, PROJECT["dependencies"]):
        assert pinned[canonicalize_name(dependency.name)] in dependency.specifier, "Run: make requirements"


def test_the_front_matter_names_the_pinned_gradio_and_a_python_that_fits():
    assert (FRONT_MATTER.sdk, FRONT_MATTER.sdk_version) == ("gradio", pins()["gradio"])
    # Unquoted, 3.10 would be read as 3.1.
    assert isinstance(FRONT_MATTER.python_version, str)
    assert FRONT_MATTER.python_version in SpecifierSet(PROJECT["requires-python"])
    assert (ROOT / FRONT_MATTER.app_file).is_file()
    assert len(FRONT_MATTER.short_description) <= 60


def test_no_pattern_repeats_a_group_possessively():
    # Write (?>(?:x)*) in place of (?:x)*+. Before 3.11.5, as on Debian 12, Python matches the second wrongly.
    possessive_group = re.compile(r"\)(?:[*+?]|\{[\d,]+\})\+")
    sources = (ROOT / "medreview").rglob("*.py")
    assert [path.name for path in sources if possessive_group.search(path.read_text(encoding="utf-8"))] == []
