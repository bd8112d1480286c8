"""Schema 2, as it concerns audits.

The views carry out the rules that `medreview.audits.counting` tells in words. Each builds on those above it.
"""

_TABLES = """
CREATE TABLE sample_entries (
    audit TEXT, position INTEGER, unit INTEGER, run TEXT, output TEXT, dialogue TEXT, overlap_draw DOUBLE,
    PRIMARY KEY (audit, position));
-- An output that is not written yet has no row, so in schema 1 only its id tells its run.
INSERT INTO sample_entries
    SELECT audit, position, unit, split_part(output, '-', 1), output, dialogue, lot
    FROM slots ORDER BY audit, position;
DROP TABLE slots;

CREATE TABLE unblindings (run TEXT, output TEXT, dialogue TEXT, seen_by TEXT, PRIMARY KEY (output, seen_by));
INSERT INTO unblindings
    SELECT s.run, s.output, coalesce(i.dialogue, ''), s.viewer
    FROM sightings s
    LEFT JOIN outputs o ON o.id = s.output
    LEFT JOIN items i ON i.run = o.run AND i.position = o.item;
DROP TABLE sightings;

-- Schema 1 kept a draft from the flagged queue at -1 - position, even after its run was deleted.
CREATE TABLE moved_drafts AS
    SELECT d.audit, d.rater, e.position,
           CASE WHEN d.position < 0 THEN 'hunt' ELSE 'sample' END AS queue, d.form
    FROM drafts d
    JOIN sample_entries e ON e.audit = d.audit AND e.position = greatest(d.position, -1 - d.position)
    QUALIFY row_number() OVER (PARTITION BY d.audit, d.rater, e.position ORDER BY d.position DESC) = 1;
DROP TABLE drafts;
CREATE TABLE drafts (
    audit TEXT, rater TEXT, position INTEGER, queue TEXT, form JSON, entered TIMESTAMP,
    PRIMARY KEY (audit, rater, position));
INSERT INTO drafts BY NAME SELECT * FROM moved_drafts;
DROP TABLE moved_drafts;

ALTER TABLE audits ADD COLUMN excused TEXT[] DEFAULT [];
ALTER TABLE audits ADD COLUMN removed TEXT[] DEFAULT [];
ALTER TABLE audits ADD COLUMN pledges JSON DEFAULT '{}';

ALTER TABLE ratings RENAME COLUMN seated TO counted_at_source;
ALTER TABLE ratings ADD COLUMN marks JSON DEFAULT '[]';
ALTER TABLE ratings ADD COLUMN could_mark BOOLEAN DEFAULT false;
"""

_STATE_OF_THE_SAMPLE = """
-- An audit's team: its named raters or, if it names none, all who have rated its runs in the app.
CREATE VIEW audit_raters AS
    SELECT id AS audit, rater, list_contains(excused, rater) AS is_excused
    FROM (SELECT id, excused, unnest(raters) AS rater FROM audits)
    UNION
    SELECT a.id, r.rater, false
    FROM audits a JOIN ratings r ON list_contains(a.runs, r.run)
    WHERE len(a.raters) = 0 AND r.audit IS NOT NULL;

-- The entries within an audit's size, and how many raters each is for. The status is the output's own, or
-- 'pending' while its run has yet to write it, or 'unwritten' if the run ended first.
CREATE VIEW entries_to_rate AS
    SELECT e.audit, e.position, e.unit, e.run, e.output, e.dialogue,
           coalesce(o.status, CASE WHEN running.run IS NULL THEN 'unwritten' ELSE 'pending' END) AS status,
           CASE WHEN e.overlap_draw < a.overlap THEN a.overlap_target ELSE 1 END AS target_raters,
           CASE WHEN e.overlap_draw < a.overlap THEN a.overlap_minimum ELSE 1 END AS minimum_raters
    FROM sample_entries e
    JOIN (SELECT id, size, overlap,
                 CASE len(raters) WHEN 0 THEN overlap_raters
                                  ELSE least(overlap_raters, len(raters)) END AS overlap_target,
                 CASE len(raters) WHEN 0 THEN 1 ELSE overlap_target END AS overlap_minimum
          FROM audits) a ON a.id = e.audit AND e.unit < a.size
    LEFT JOIN outputs o ON o.id = e.output
    LEFT JOIN running_runs running ON running.run = e.run;

-- What one rater has done at one output, over all revisions. `led_by` is the audit whose random order led
-- them there, if one did. There is at most one, since a revision keeps the audit of the rating before it.
CREATE VIEW visits AS
    SELECT output, rater,
           bool_or(skip_reason IS NULL) AS rated,
           bool_or(skip_reason IS NULL AND blind) AS rated_blind,
           bool_or(skip_reason IS NOT NULL) AS skipped,
           any_value(audit) FILTER (WHERE queue = 'sample') AS led_by
    FROM ratings GROUP BY output, rater;

-- Who is not blind to which entry. An answer key, once seen, is known for every answer to its question.
-- An audit's runs may each have their own name for a dialogue, so what was seen is looked up in it too.
CREATE VIEW unblinded_entries AS
    SELECT e.audit, e.position, u.seen_by
    FROM audits a
    JOIN (SELECT id, (task ->> 'keyed') = 'true' AS has_answer_key FROM runs) r ON r.id = a.runs[1]
    JOIN sample_entries e ON e.audit = a.id
    JOIN (SELECT NULL AS audit, output, dialogue, seen_by FROM unblindings
          UNION ALL
          SELECT seen.audit, output, seen.dialogue, u.seen_by
          FROM unblindings u JOIN sample_entries seen USING (output) WHERE seen.dialogue != u.dialogue) u
        ON u.dialogue = e.dialogue AND coalesce(u.audit, a.id) = a.id
    WHERE r.has_answer_key OR u.output = e.output;

-- Each entry to rate, with what the audit's team has done there and what that means for the random sample.
-- `reached` is true before the first unit that has an entry which is 'waiting' or 'put_off'.
CREATE VIEW entry_states AS
    WITH entries AS (SELECT * FROM entries_to_rate),
    team_visits AS (
        SELECT e.audit, e.position, e.unit, v.rater, v.rated, v.rated_blind, v.skipped, t.is_excused,
               coalesce(v.led_by = e.audit, false) AS in_order,
               bool_or(in_order) OVER (PARTITION BY e.audit, v.rater) AS has_begun
        FROM entries e
        JOIN visits v ON v.output = e.output
        JOIN audit_raters t ON t.audit = e.audit AND t.rater = v.rater),
    by_entry AS (
        SELECT audit, position,
               count(*) FILTER (WHERE rated) AS raters,
               count(*) FILTER (WHERE rated_blind) AS blind_raters,
               count(*) FILTER (WHERE skipped AND has_begun AND NOT is_excused) AS begun_and_skipped,
               list(rater) FILTER (WHERE skipped) AS skipped_by
        FROM team_visits GROUP BY audit, position),
    by_audit AS (
        SELECT audit, count(DISTINCT rater) FILTER (WHERE NOT is_excused) AS begun, max(unit) AS furthest_unit
        FROM team_visits WHERE in_order GROUP BY audit),
    states AS (
        SELECT e.*,
               coalesce(v.raters, 0) AS raters,
               coalesce(v.blind_raters, 0) AS blind_raters,
               coalesce(v.skipped_by, []) AS skipped_by,
               CASE WHEN v.raters > 0 THEN 'rated'
                    WHEN e.status NOT IN ('ok', 'pending') THEN 'unratable'
                    WHEN v.skipped_by IS NOT NULL AND v.begun_and_skipped = coalesce(t.begun, 0)
                        THEN 'skipped_by_all'
                    WHEN NOT a.closed OR e.unit > coalesce(t.furthest_unit, -1) THEN 'waiting'
                    WHEN v.skipped_by IS NULL AND u.position IS NOT NULL THEN 'put_off'
                    ELSE 'passed_over' END AS state
        FROM entries e
        JOIN audits a ON a.id = e.audit
        LEFT JOIN by_entry v ON v.audit = e.audit AND v.position = e.position
        LEFT JOIN by_audit t ON t.audit = e.audit
        LEFT JOIN (SELECT DISTINCT audit, position FROM unblinded_entries) u
            ON u.audit = e.audit AND u.position = e.position)
    SELECT *,
           coalesce(unit < min(unit) FILTER (WHERE state IN ('waiting', 'put_off')) OVER (PARTITION BY audit),
                    true) AS reached
    FROM states;
"""

_WHICH_RATINGS_COUNT = """
-- The ratings that each run and each audit may draw on; `scope` is the id of the one or the other. A run
-- has all of its ratings, and all of its audits' samples. An audit has its own sample, and its team's ratings
-- that were made in it, or are of an output in that sample, or were made in another audit's random order.
CREATE VIEW scoped_ratings AS
    WITH entries AS (
        SELECT audit, output, minimum_raters, reached AND state = 'rated' AS in_sample FROM entry_states),
    in_any_audit AS (
        SELECT output, max(minimum_raters) AS minimum_raters, bool_or(in_sample) AS in_sample
        FROM entries GROUP BY output)
    SELECT r.run AS scope, r.id AS rating,
           coalesce(e.in_sample, false) AS in_sample, coalesce(e.minimum_raters, 1) AS minimum_raters
    FROM ratings r LEFT JOIN in_any_audit e ON e.output = r.output
    UNION ALL
    SELECT t.audit, r.id, coalesce(e.in_sample, false), coalesce(e.minimum_raters, 1)
    FROM ratings r
    JOIN audit_raters t ON t.rater = r.rater
    LEFT JOIN entries e ON e.audit = t.audit AND e.output = r.output
    WHERE r.audit = t.audit OR e.in_sample OR (e.output IS NOT NULL AND r.queue = 'sample');

-- What a scope's figures make of each of its ratings. `is_effective` marks the one that speaks for a rater on
-- an output: their latest blind rating, or else their latest.
CREATE VIEW rating_roles AS
    WITH ranked AS (
        SELECT s.scope, s.rating, s.minimum_raters, r.output, r.blind, r.counted_at_source,
               r.skip_reason IS NOT NULL AS is_skip,
               r.queue = 'hunt' AND NOT s.in_sample AS is_hand_picked,
               r.skip_reason <> '' AND r.harm AND r.blind
                   AND r.revision = max(r.revision) OVER revisions AS is_harm_flag,
               NOT is_skip AND 1 = row_number() OVER (
                   PARTITION BY s.scope, r.output, r.rater
                   ORDER BY r.skip_reason IS NOT NULL, r.blind DESC, r.revision DESC) AS is_effective
        FROM scoped_ratings s JOIN ratings r ON r.id = s.rating
        WINDOW revisions AS (PARTITION BY s.scope, r.output, r.rater)),
    tallied AS (
        SELECT *, count(*) FILTER (WHERE is_effective AND blind AND NOT is_hand_picked)
                      OVER (PARTITION BY scope, output) AS blind_raters
        FROM ranked)
    SELECT scope, rating,
           CASE WHEN is_harm_flag AND NOT is_hand_picked THEN 'harm_flag'
                WHEN is_skip THEN 'skip'
                WHEN NOT is_effective THEN 'superseded'
                WHEN is_hand_picked THEN 'set_apart'
                WHEN blind OR blind_raters < minimum_raters OR counted_at_source THEN 'counted'
                ELSE 'displaced' END AS role
    FROM tallied;

CREATE VIEW v_counted_scores AS
    SELECT run, output, rater, entry.key AS dimension, entry.value AS score,
           revision, blind, queue, harm, comment, created
    FROM (SELECT r.*, unnest(map_entries(r.scores)) AS entry
          FROM ratings r
          JOIN rating_roles c ON c.scope = r.run AND c.rating = r.id
          JOIN outputs o ON o.id = r.output
          WHERE c.role = 'counted' AND o.status = 'ok');
"""

SQL = _TABLES + _STATE_OF_THE_SAMPLE + _WHICH_RATINGS_COUNT
