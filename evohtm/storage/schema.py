"""The tables of a run's store, and the steps from each earlier format to the next."""

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"eHTM")

_EVALUATIONS = f"""
CREATE TABLE evaluations (
    number INTEGER, genome TEXT NOT NULL, seed INTEGER NOT NULL, purpose TEXT, generation INTEGER NOT NULL,
    status TEXT, metrics TEXT NOT NULL, reason TEXT NOT NULL, seconds REAL NOT NULL,
    resamples TEXT NOT NULL, curve TEXT NOT NULL,
    PRIMARY KEY (purpose, number)
) WITHOUT ROWID;
CREATE VIEW trials AS SELECT number AS trial, generation, genome, seed, status, metrics, reason, seconds
    FROM evaluations WHERE purpose = 'search';
CREATE VIEW checks AS SELECT purpose AS stage, genome, seed, status, metrics, reason, seconds
    FROM evaluations WHERE purpose != 'search' AND status IS NOT NULL;
PRAGMA user_version = {FORMAT};
"""

SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
CREATE TABLE run (record TEXT NOT NULL, verdict TEXT);
{_EVALUATIONS}
"""

MIGRATIONS = {
    1: f"""
    BEGIN;
    ALTER TABLE trials RENAME TO old_trials;
    ALTER TABLE checks RENAME TO old_checks;
    {_EVALUATIONS}
    INSERT INTO evaluations SELECT trial, genome, seed, 'search', generation,
        status, coalesce(metrics, '{{}}'), coalesce(reason, ''), coalesce(seconds, 0), '[]', '[]' FROM old_trials;
    INSERT INTO evaluations SELECT rowid - 1, genome, seed, stage, 0,
        status, metrics, reason, seconds, '[]', '[]' FROM old_checks;
    DROP TABLE old_trials;
    DROP TABLE old_checks;
    UPDATE run SET
        record = json_remove(json_set(record, '$.nesting', json_extract(record, '$.shape')), '$.shape'),
        verdict = json_remove(json_set(verdict, '$.trials',
            json_extract(verdict, '$.generations') * json_extract(record, '$.space.search.population')
        ), '$.generations');
    UPDATE run SET record = json_set(record, '$.space.data', json_patch(
            '{{"folds": "0.1.0", "group": "", "order": "", "split": "", "missing": {{}}, "shape": []}}',
            json_extract(record, '$.space.data')
        ))
        WHERE json_type(record, '$.space.data') = 'object'
        AND json_extract(record, '$.space.experiment') NOT LIKE '%:%';
    UPDATE run SET record = json_set(record, '$.space.fixed.readout', 'paper')
        WHERE json_type(record, '$.space.data') = 'object'
        AND json_extract(record, '$.space.experiment') = 'stability';
    COMMIT;
    """
}
"""By format, a script that brings a store of that format to the present one."""
