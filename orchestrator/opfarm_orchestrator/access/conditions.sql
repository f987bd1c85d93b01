-- name: get
SELECT condition FROM members WHERE id = ?;

-- name: put
UPDATE members SET condition = ? WHERE id = ?;
