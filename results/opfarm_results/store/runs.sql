-- name: put_run
INSERT INTO runs (id, label, created, launched, suites, state, cases, targets, unplanned, absent, imported)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: put_plan
INSERT INTO plans (run, record) VALUES (?, ?);

-- name: put_target
INSERT INTO targets (run, id, scope) VALUES (?, ?, ?);

-- name: put_file
INSERT INTO files (run, hash) VALUES (?, ?);

-- name: put_shard
INSERT INTO shards (run, number, start, size, cases, infos) VALUES (?, ?, ?, ?, ?, ?);

-- name: put_unlisted
INSERT INTO unlisted (run, parent) VALUES (?, ?);

-- name: plan
SELECT record FROM plans WHERE run = ?;

-- name: summary
SELECT * FROM runs WHERE id = ?;

-- name: summaries
SELECT * FROM runs WHERE id NOT IN (SELECT run FROM unlisted) ORDER BY launched DESC, rowid DESC;

-- name: named
SELECT * FROM runs WHERE ?1 IN (id, label)
ORDER BY id != ?1, id IN (SELECT run FROM unlisted), launched DESC, rowid DESC LIMIT 1;

-- name: labelled
SELECT id FROM runs WHERE label = ? ORDER BY id IN (SELECT run FROM unlisted), launched DESC, rowid DESC;

-- name: unlisted
SELECT id FROM unlisted JOIN runs ON id = run WHERE parent IS ? ORDER BY launched DESC;

-- name: scope
SELECT scope FROM targets WHERE run = ? AND id = ?;

-- name: shard
SELECT * FROM shards WHERE run = ? AND number = ?;

-- name: shards
SELECT * FROM shards WHERE run = ? ORDER BY number;

-- name: set_state
UPDATE runs SET state = ? WHERE id = ?;

-- name: set_launcher
UPDATE runs SET launched_by = ? WHERE id = ?;

-- name: count_batch
UPDATE runs SET done = done + ?, errors = errors + ? WHERE id = ?;

-- name: delete_run
DELETE FROM runs WHERE id = ?;

-- name: set_size
UPDATE runs SET cases = ?, unplanned = ? WHERE id = ?;

-- name: set_plan
UPDATE plans SET record = ? WHERE run = ?;

-- name: set_scope
UPDATE targets SET scope = ? WHERE run = ? AND id = ?;
