CREATE TABLE blobs (
    hash TEXT PRIMARY KEY,
    data BLOB NOT NULL
);

-- Blobs that were put for a run that does not exist yet. Pruning spares them for a while.
CREATE TABLE loose_blobs (
    hash TEXT PRIMARY KEY REFERENCES blobs ON DELETE CASCADE,
    put REAL NOT NULL
);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    label TEXT,
    created TEXT NOT NULL, -- ISO 8601 in UTC, which sorts as text
    suites TEXT NOT NULL,
    state TEXT NOT NULL,
    cases INTEGER NOT NULL,
    targets INTEGER NOT NULL,
    done INTEGER NOT NULL DEFAULT 0,
    errors INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_age ON runs (created);

-- Apart from `runs`, whose row is rewritten with every batch: a thousand targets take a megabyte.
CREATE TABLE plans (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    record TEXT NOT NULL
);

CREATE TABLE targets (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,
    PRIMARY KEY (run, id)
) WITHOUT ROWID;

CREATE TABLE files (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    hash TEXT NOT NULL,
    PRIMARY KEY (run, hash)
) WITHOUT ROWID;

CREATE TABLE shards (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    start INTEGER NOT NULL,
    size INTEGER NOT NULL,
    cases TEXT NOT NULL REFERENCES blobs,
    infos TEXT NOT NULL REFERENCES blobs, -- what a matrix needs of each case
    PRIMARY KEY (run, number)
) WITHOUT ROWID;
CREATE INDEX shards_by_cases ON shards (cases);
CREATE INDEX shards_by_infos ON shards (infos);

-- Append-only. A case appears again only after an `error`, so its last row is its result.
CREATE TABLE batches (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,
    target TEXT NOT NULL,
    shard INTEGER NOT NULL,
    layout INTEGER NOT NULL, -- a checksum of the type of `columns`
    columns BLOB NOT NULL,
    details BLOB NOT NULL, -- last, so that reading the columns does not touch its pages
    UNIQUE (run, id)
);
CREATE INDEX batches_by_job ON batches (run, target, shard);
