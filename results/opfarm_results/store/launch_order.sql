-- name: latest
SELECT max(launched) FROM runs;

-- name: latest_before
SELECT max(launched) FROM runs WHERE rowid < ?;

-- name: position
SELECT launched, rowid FROM runs WHERE id = ?;

-- name: unplaced
-- The runs that the migration to stamps could not place, in their order of arrival.
SELECT id FROM unplaced JOIN runs ON id = run ORDER BY runs.rowid;

-- name: place
UPDATE runs SET launched = ? WHERE id = ?;

-- name: placed
DELETE FROM unplaced WHERE run = ?;
