"""Schema 2, as it concerns runs: judges by their content, an explicit panel, and jobs apart from runs."""

import json

from duckdb import DuckDBPyConnection

from medreview.records import Recipe

_NEW_TABLES = """
CREATE TABLE judges (
    id TEXT PRIMARY KEY, model TEXT, prompt TEXT, guidelines TEXT[], examples JSON, sampling JSON);
CREATE TABLE run_judges (
    run TEXT, id TEXT, position INTEGER, name TEXT, on_panel BOOLEAN, spec JSON, earlier_rubric JSON,
    PRIMARY KEY (run, id));
CREATE TABLE jobs (
    id TEXT PRIMARY KEY, run TEXT, purpose TEXT, created TIMESTAMP, status TEXT, reason TEXT,
    concurrency INTEGER, deadline DOUBLE, max_cost DOUBLE,
    scope TEXT, judges TEXT[], outputs INTEGER, improvement TEXT, spent_before DOUBLE);
INSERT INTO jobs
    SELECT 'b' || left(md5(id), 8), id, 'run', created, status, reason, concurrency, deadline, max_cost,
           '', [], 0, NULL, 0
    FROM runs;
CREATE TABLE saved_judges (
    name TEXT, version INTEGER, judge TEXT, created TIMESTAMP, base_url TEXT, api_key_var TEXT, origin TEXT,
    parent TEXT, PRIMARY KEY (name, version));
CREATE TABLE probe_copies (
    id TEXT PRIMARY KEY, run TEXT, parent TEXT, kind TEXT, spans JSON, unmasked TEXT, struck_out BOOLEAN);
CREATE TABLE probe_judges (
    run TEXT, id TEXT, position INTEGER, name TEXT, on_panel BOOLEAN, spec JSON, earlier_rubric JSON,
    PRIMARY KEY (run, id));
CREATE TABLE lessons (judge TEXT, dialogue TEXT, PRIMARY KEY (judge, dialogue));
CREATE TABLE dialogue_sides (dialogue TEXT PRIMARY KEY, held_out BOOLEAN);
CREATE TABLE improvements (
    id TEXT PRIMARY KEY, created TIMESTAMP, scope TEXT, runs TEXT[], development TEXT[], held_out TEXT[],
    held_out_texts TEXT[], old_judge TEXT, old_name TEXT, old_spec JSON, name TEXT, teacher JSON,
    examples JSON, reply TEXT, guidelines TEXT[], dropped TEXT[], teacher_cost DOUBLE,
    new_judge TEXT, new_name TEXT, test JSON);
"""

# Each table is written anew, since DuckDB limits what one transaction may alter in a table that it fills.
_CHANGED_TABLES = """
DROP VIEW v_outputs;
DROP VIEW v_judge_scores;

CREATE TABLE new_outputs (
    id TEXT PRIMARY KEY, run TEXT, item INTEGER, rollout INTEGER, status TEXT,
    text TEXT, thinking TEXT, raw TEXT, error TEXT, grade MAP(TEXT, DOUBLE), answer TEXT,
    input_tokens BIGINT, output_tokens BIGINT, finish TEXT, cost DOUBLE, asked_again BOOLEAN,
    model TEXT, parent TEXT);
INSERT INTO new_outputs BY NAME
    SELECT o.*, false AS asked_again, coalesce(r.writer ->> 'name', '') AS model
    FROM outputs o LEFT JOIN runs r ON r.id = o.run ORDER BY o.rowid;
DROP TABLE outputs;
ALTER TABLE new_outputs RENAME TO outputs;

CREATE TABLE new_judgments (
    run TEXT, output TEXT, judge TEXT, status TEXT, scores MAP(TEXT, DOUBLE),
    explanations MAP(TEXT, TEXT), raw TEXT, thinking TEXT, first_raw TEXT, error TEXT,
    input_tokens BIGINT, output_tokens BIGINT, finish TEXT, cost DOUBLE, PRIMARY KEY (output, judge));
INSERT INTO new_judgments BY NAME
    SELECT j.* REPLACE (coalesce(known.id, j.judge) AS judge)
    FROM judgments j LEFT JOIN run_judges known ON (known.run, known.name) = (j.run, j.judge)
    ORDER BY j.rowid;
DROP TABLE judgments;
ALTER TABLE new_judgments RENAME TO judgments;

CREATE TABLE new_runs (
    id TEXT PRIMARY KEY, name TEXT, created TIMESTAMP, task JSON, writer JSON, items INTEGER,
    rollouts INTEGER, seed BIGINT, skipped JSON, fingerprint TEXT, version TEXT, readers INTEGER);
INSERT INTO new_runs BY NAME
    SELECT * EXCLUDE (status, reason, judges, concurrency, deadline, max_cost), 1 AS readers FROM runs;
DROP TABLE runs;
ALTER TABLE new_runs RENAME TO runs;

ALTER TABLE items ADD COLUMN messages JSON DEFAULT '[]';

CREATE VIEW running_runs AS SELECT run FROM jobs WHERE purpose = 'run' AND status = 'running';
CREATE VIEW v_outputs AS
    SELECT o.run, r.task ->> 'name' AS task, o.model, o.id AS output,
           i.source_id, i.dialogue, i.subset, o.rollout, o.status, i.input, o.text, i.reference
    FROM outputs o JOIN items i ON (i.run, i.position) = (o.run, o.item) JOIN runs r ON r.id = o.run;
CREATE VIEW v_judge_scores AS
    SELECT run, output, name AS judge, entry.key AS dimension, entry.value AS score,
           explanations[entry.key] AS explanation
    FROM (SELECT j.run, output, name, explanations, unnest(map_entries(scores)) AS entry
          FROM judgments j JOIN run_judges known ON (known.run, known.id) = (j.run, j.judge));
CREATE VIEW v_judges AS
    SELECT known.run, name AS judge, id AS recipe, on_panel, model, prompt, guidelines, sampling
    FROM run_judges known JOIN judges USING (id);
"""


def migrate(cursor: DuckDBPyConnection) -> None:
    cursor.execute(_NEW_TABLES)
    for run, prompt, specs in cursor.execute(
        "SELECT id, task ->> 'judge_prompt', judges FROM runs"
    ).fetchall():
        for position, spec in enumerate(json.loads(specs)):
            is_prompted = spec["kind"] in ("endpoint", "local")
            wording = {"prompt": prompt, "sampling": spec["sampling"]} if is_prompted else {}
            judge = Recipe(model=spec["name"], **wording).as_judge()
            cursor.execute(
                "INSERT OR IGNORE INTO judges VALUES (?, ?, ?, [], '[]', ?)",
                [judge.id, judge.model, judge.prompt, json.dumps(judge.sampling)],
            )
            cursor.execute(
                "INSERT INTO run_judges VALUES (?, ?, ?, ?, true, ?, NULL)",
                [run, judge.id, position, spec["name"], json.dumps(spec)],
            )
    cursor.execute(_CHANGED_TABLES)
