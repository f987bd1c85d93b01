-- name: put_reduction
INSERT OR IGNORE INTO reductions (run, target, position, record) VALUES (?, ?, ?, ?);

-- name: reductions
SELECT record FROM reductions WHERE run = ? ORDER BY rowid;
