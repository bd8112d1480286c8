"""Run medical benchmarks with LLM judges, and audit the judges against clinicians."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from medreview.client.functions import (
        MedreviewError,
        agreement,
        gate,
        import_file,
        improve,
        panel,
        preview_import,
        probe,
        reread,
        results,
        rubric,
        run,
        try_judges,
    )
    from medreview.client.judges import add_judge, export_judge, judges, remove_judge
    from medreview.client.people import invite

__all__ = [
    "MedreviewError",
    "add_judge",
    "agreement",
    "export_judge",
    "gate",
    "import_file",
    "improve",
    "invite",
    "judges",
    "panel",
    "preview_import",
    "probe",
    "remove_judge",
    "reread",
    "results",
    "rubric",
    "run",
    "try_judges",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `medreview --help` does not wait for DuckDB.
    if name in ("add_judge", "export_judge", "judges", "remove_judge"):
        return getattr(import_module("medreview.client.judges"), name)
    if name == "invite":
        return import_module("medreview.client.people").invite
    if name in __all__:
        return getattr(import_module("medreview.client.functions"), name)
    raise AttributeError(f"module 'medreview' has no attribute {name!r}")
