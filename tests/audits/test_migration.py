"""What schema 1 packed into ids and positions comes out as columns."""

import shutil
from contextlib import closing

import duckdb

from medreview.records import Draft, Item, Output, Rating, SampleEntry, Unblinding
from medreview.store.database import Database
from tests.store.release import RELEASED


def test_entries_get_their_run_unblindings_their_dialogue_and_drafts_their_queue(tmp_path):
    shutil.unpack_archive(RELEASED / "1.zip", tmp_path)
    path = tmp_path / "home" / "medreview.duckdb"
    with duckdb.connect(path) as old:
        old.execute("DELETE FROM drafts")
        # The last is of a run that was deleted from the audit.
        for position in (2, -1, -4, -100):
            old.execute("INSERT INTO drafts SELECT id, 'rater-a', ?, '{}' FROM audits", [position])
    with closing(Database(path)) as db:
        drafts = db.find(Draft, "position")
        assert [(d.position, d.queue) for d in drafts] == [(0, "hunt"), (2, "sample"), (3, "hunt")]
        assert {rating.could_mark for rating in db.find(Rating)} == {False}
        rows = [*db.find(SampleEntry), *db.find(Unblinding)]
        assert {type(row) for row in rows} == {SampleEntry, Unblinding}
        for row in rows:
            output = db.get(Output, id=row.output)
            item = db.get(Item, run=output.run, position=output.item)
            assert (row.run, row.dialogue) == (item.run, item.dialogue)
