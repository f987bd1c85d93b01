-- The tensors that each shard names. They are files on the store's shelf, which an imported run may lack.
CREATE TABLE tensors (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    shard INTEGER NOT NULL,
    hash TEXT NOT NULL,
    needed INTEGER NOT NULL, -- whether a worker reads it
    PRIMARY KEY (run, shard, hash)
) WITHOUT ROWID;
CREATE INDEX tensors_by_hash ON tensors (hash);
