-- What runs are ordered by. It is `created`, unless the clock had gone back: see store/launch_order.py.
ALTER TABLE runs ADD COLUMN launched TEXT NOT NULL DEFAULT '';
UPDATE runs SET launched = created;
DROP INDEX runs_by_age;
CREATE INDEX runs_by_launch ON runs (launched);

-- The login that launched the run through a served farm's API.
ALTER TABLE runs ADD COLUMN launched_by TEXT;

-- Runs that were stored after one with a later date. Either the clock had gone back or they were
-- imported, and only their workers can tell which.
CREATE TABLE unplaced (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;
INSERT INTO unplaced
SELECT id FROM (SELECT id, created, max(created) OVER (ORDER BY rowid) AS highest FROM runs)
WHERE created < highest;
