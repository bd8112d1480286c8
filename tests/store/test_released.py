"""What any release stored opens whole in this one."""

import json
import os
import shutil

import pytest

from medreview.api import admin, findings, results
from medreview.api.access import Caller
from medreview.client.sessions import open_workspace
from medreview.records import Audit
from medreview.settings import Settings
from medreview.store.run_queries import find_runs
from tests.app import PASSWORD
from tests.rated import Rater
from tests.store.release import RELEASED, content, holds

# What has another name today: tables, and fields by their table's released name.
RENAMED_TABLES = {"slots": "sample_entries", "sightings": "unblindings"}
RENAMED_FIELDS = {
    "slots": {"lot": "overlap_draw"},
    "ratings": {"seated": "counted_at_source"},
    "sightings": {"viewer": "seen_by"},
}


def under_todays_names(released):
    for table, rows in released.items():
        names = RENAMED_FIELDS.get(table, {})
        renamed = [{names.get(field, field): value for field, value in row.items()} for row in rows]
        yield RENAMED_TABLES.get(table, table), renamed


@pytest.mark.parametrize("source", ["home", "durable folder", "backup"])
@pytest.mark.parametrize("version", sorted(int(file.stem) for file in RELEASED.glob("?.zip")))
def test_a_released_format_opens_whole_and_work_goes_on(version, source, tmp_path):
    old = tmp_path / "old"
    shutil.unpack_archive(RELEASED / f"{version}.zip", old)
    for lease in old.glob("durable/saving-*"):  # The archive does not keep how long ago its app ended.
        os.utime(lease, (0, 0))
    settings = Settings(
        home=old / "home" if source == "home" else tmp_path / "empty",
        durable_dir=old / "durable" if source == "durable folder" else None,
    )
    with open_workspace(settings) as workspace:
        caller = Caller(workspace, variables={})
        if source == "backup":
            admin.restore(caller, old / "home" / "medreview.duckdb")
        now = content(caller, tmp_path)
        then = json.loads((old / "content.json").read_text())
        if source == "backup":
            # Deletions only say what older files may hold, and a restore begins anew. It revives no link.
            then.pop("deletions", None)
            for invitation in then.get("invitations", []):
                del invitation["expires"]
        for name, rows in under_todays_names(then):
            assert len(now[name]) == len(rows) > 0, name
            assert [row for row in rows if not any(holds(kept, row) for kept in now[name])] == []

        assert all(results.detail(caller, run.id).summary.scored for run in find_runs(workspace.db))
        (audit,) = workspace.db.find(Audit)
        rater = Rater.named(workspace, audit.id, workspace.accounts.sign_in("rater-a", PASSWORD))
        assert rater.next().assignment.form.scores == {"accuracy": 3}
        before = findings.agreement(caller, audit.id).ratings
        rater.rate(1)
        assert findings.agreement(caller, audit.id).ratings == before + 1
