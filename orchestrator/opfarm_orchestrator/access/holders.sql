-- name: holders
SELECT id, holder FROM members WHERE holder IS NOT NULL AND NOT removed;

-- name: put
UPDATE members SET holder = ? WHERE id = ?;
