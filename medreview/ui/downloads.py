"""Files for the browser to save. They are made for one request, and never enter Gradio's cache."""

import re
from pathlib import Path
from typing import Any

from medreview.api import admin, files, judges
from medreview.api.access import Caller
from medreview.judging.judge_files import as_toml
from medreview.records import now
from medreview.ui.views.base import Query

_ENDINGS = {"backup": "duckdb", "report": "html", "judge": "toml"}


def write_download(caller: Caller, query: Query, folder: Path) -> Path:
    scope = query.get("id", "")
    what: Any = query.get("what", "")
    ending: Any = _ENDINGS.get(what) or query.get("format", "jsonl")
    stem = f"{scope or f'{now():%Y%m%d-%H%M}'}-{what}.{ending}"
    path = folder / ("medreview-" + re.sub(r"[^\w.-]", "_", stem, flags=re.ASCII)[-100:])
    if what == "backup":
        admin.back_up(caller, path)
    elif what == "report":
        files.write_report(caller, scope, path, "texts" in query, "names" in query)
    elif what == "judge":
        path.write_bytes(as_toml(judges.version(caller, scope).file).encode())
    else:
        files.export(caller, scope, what, ending, path, "pseudonyms" in query)
    return path
