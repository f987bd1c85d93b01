-- name: put_scope
UPDATE targets SET scope = ? WHERE run = ? AND id = ?;

-- name: put_unplanned
UPDATE runs SET unplanned = ? WHERE id = ?;

-- name: scope
SELECT scope FROM targets WHERE run = ? AND id = ? AND scope IS NOT NULL;
