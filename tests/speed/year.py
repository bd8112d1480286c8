"""A home after a year's use, or after a tenth of it.

A year is 100 runs of 1,000 outputs, with three judges' replies of 1-2 KB, 20 audits and 20,000 ratings. The
runs are all of one task and the same items, which makes the longest leaderboard that they can.

To keep one: python -m tests.speed.year FOLDER [RUNS]
"""

import random
import sys
from datetime import timedelta
from pathlib import Path

from medreview.audits import design
from medreview.client.sessions import open_workspace
from medreview.judging.prompt import recipe_for
from medreview.records import Dimension, Job, Rubric, Run, TaskSpec, now
from medreview.settings import Settings
from medreview.store.run_queries import insert_run
from tests.rated import spec

YEAR, TENTH = 100, 10
OUTPUTS = 1000
RUNS_AN_AUDIT, RATINGS_AN_AUDIT = 5, 1000
RATERS = ["rater-a", "rater-b", "rater-c", "rater-d"]
TASK = TaskSpec(
    name="notes",
    source="notes.csv",
    rubric=Rubric(
        dimensions=[Dimension(name=name, unsafe_at=2) for name in ("accuracy", "completeness", "clarity")]
    ),
)

# `prose` is about 100 characters a sentence. `scores` is an output's quality, as one scorer sees it.
_MACROS = """
CREATE TEMP MACRO chance(seed) AS hash(hash(seed)) % 1000 / 1000;
CREATE TEMP MACRO prose(seed, sentences) AS array_to_string(
    [getvariable('sentences')[1 + (hash(hash(seed, n)) % 20000)::INT] FOR n IN range(sentences::INT)], ' ');
CREATE TEMP MACRO score(output, scorer, dimension) AS least(5, round(
    2 + 3 * sqrt(chance([output, dimension])) + 1.6 * (chance([output, scorer, dimension]) - 0.5)));
CREATE TEMP MACRO scores(output, scorer) AS MAP {
    'accuracy': score(output, scorer, 'a'),
    'completeness': score(output, scorer, 'b'),
    'clarity': score(output, scorer, 'c')};
"""
_ITEMS = """
INSERT INTO items BY NAME
SELECT $run AS run, n AS position, md5('key' || n)[:16] AS key, md5('dialogue' || n)[:16] AS dialogue,
       n::TEXT AS source_id, ['even', 'odd'][1 + n % 2] AS subset, prose('input' || n, 24) AS input,
       prose('reference' || n, 1) AS reference, '{}' AS info
FROM range($outputs) t(n)
"""
_OUTPUTS = """
INSERT INTO outputs BY NAME
SELECT $run || '-' || n || '-0' AS id, $run AS run, n AS item, 0 AS rollout, 'ok' AS status,
       prose([$model, n::TEXT], 12) AS text, text AS raw, '' AS thinking, MAP {} AS grade,
       600 AS input_tokens, 300 AS output_tokens, 'stop' AS finish, false AS asked_again, $model AS model
FROM range($outputs) t(n)
"""
_JUDGMENTS = """
INSERT INTO judgments BY NAME
SELECT run, output, judge, 'ok' AS status, scores, explanations, '' AS thinking,
       json_object('reasons', explanations, 'scores', scores)::TEXT AS raw,
       900 AS input_tokens, 400 AS output_tokens, 'stop' AS finish
FROM (SELECT run, o.id AS output, j.id AS judge, scores(o.id, j.id) AS scores,
             MAP {'accuracy': prose([o.id, j.id, 'a'], 4 + 8 * chance([o.id, j.id])),
                  'completeness': prose([o.id, j.id, 'b'], 3),
                  'clarity': prose([o.id, j.id, 'c'], 3)} AS explanations
      FROM outputs o JOIN run_judges j USING (run) WHERE run = $run)
"""
# Each entry has two raters, and the pairs take turns. One rating in 100 flags harm.
_RATINGS = """
INSERT INTO ratings BY NAME
SELECT output || '-' || rater AS id, $created + to_seconds(position) AS created, run, output, rater,
       0 AS revision, audit, 'sample' AS queue, true AS blind, false AS counted_at_source,
       30 + 60 * chance([output, rater]) AS seconds, scores(output, rater) AS scores,
       prose([output, rater], 1) AS comment, chance([rater, output]) < 0.01 AS harm, false AS disputed,
       true AS could_mark
FROM (SELECT *, $raters[1 + (unit + turn) % len($raters)] AS rater FROM sample_entries, range(2) t(turn))
WHERE audit = $audit AND position < $entries ORDER BY position
"""


def build_home(home: Path, runs: int = YEAR) -> Settings:
    """Fill an empty folder, and leave its database closed."""
    settings = Settings(home=home, durable_dir=None)
    with open_workspace(settings) as workspace, workspace.db.cursor() as cursor:
        cursor.execute("SET VARIABLE sentences = ?", [_sentences()])
        cursor.execute(_MACROS)
        run_ids = []
        for number in range(runs):
            run_ids.append(_add_run(workspace.db, cursor, number, days_ago=3 * (runs - number)))
            if len(run_ids) % RUNS_AN_AUDIT == 0:
                # Every other audit sets two models against each other.
                _add_audit(workspace.db, cursor, run_ids[-1:] if len(run_ids) % 2 else run_ids[-2:])
    return settings


def _sentences():
    """Of made-up words, which DuckDB packs about as tightly as English."""
    rng = random.Random(1618)
    syllables = [first + second for first in "bcdfghlmnprstv" for second in ("a", "e", "i", "o", "u", "en")]
    words = ["".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(5000)]
    return [" ".join(rng.choices(words, k=15)).capitalize() + "." for _ in range(20_000)]


def _add_run(db, cursor, number, days_ago):
    model = f"model-{number}"
    run = Run(task=TASK, writer=spec(model), items=OUTPUTS, created=now() - timedelta(days=days_ago))
    recipes = {name: recipe_for(spec(name), TASK) for name in ("judge-a", "judge-b", "judge-c")}
    for name, recipe in recipes.items():
        run = run.with_judge(recipe.id, spec(name))
    db.write(insert_run(run.but(job=Job(run=run.id, status="finished")), list(recipes.values())))
    cursor.execute(_ITEMS, {"run": run.id, "outputs": OUTPUTS})
    cursor.execute(_OUTPUTS, {"run": run.id, "outputs": OUTPUTS, "model": model})
    cursor.execute(_JUDGMENTS, {"run": run.id})
    return run.id


def _add_audit(db, cursor, run_ids):
    entries = RATINGS_AN_AUDIT // 2
    # It is a little larger than what has been rated, so that there is always something left to rate.
    size = entries // len(run_ids) + 100
    audit = design.create(db, design.Setup(runs=run_ids, raters=RATERS, size=size, overlap=1))
    cursor.execute(_RATINGS, {"audit": audit.id, "raters": RATERS, "entries": entries, "created": now()})


if __name__ == "__main__":
    build_home(Path(sys.argv[1]), *map(int, sys.argv[2:]))
