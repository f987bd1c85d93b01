-- name: ledger
SELECT record FROM ledgers WHERE run = ?;

-- name: put_ledger
INSERT OR REPLACE INTO ledgers (run, record) VALUES (?, ?);

-- name: set_counted
UPDATE runs SET counted = ? WHERE id = ?;
