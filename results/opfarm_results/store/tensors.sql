-- name: put_tensor
INSERT INTO tensors (run, shard, hash, needed) VALUES (?, ?, ?, ?);

-- name: needed_tensors
SELECT shard, hash FROM tensors WHERE run = ? AND needed ORDER BY shard, hash;

-- name: stored_tensors
SELECT DISTINCT hash FROM tensors WHERE run = ? ORDER BY hash;

-- name: tensor_in_use
SELECT 1 FROM tensors WHERE hash = :hash UNION ALL SELECT 1 FROM files WHERE hash = :hash LIMIT 1;
