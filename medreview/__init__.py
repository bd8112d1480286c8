"""Run medical benchmarks with LLM judges, and audit the judges against clinicians."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from medreview.client.functions import (
        MedreviewError,
        agreement,
        gate,
        import_file,
        panel,
        reread,
        results,
        run,
    )

__all__ = ["MedreviewError", "agreement", "gate", "import_file", "panel", "reread", "results", "run"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `medreview --help` does not wait for DuckDB.
    if name in __all__:
        return getattr(import_module("medreview.client.functions"), name)
    raise AttributeError(f"module 'medreview' has no attribute {name!r}")
