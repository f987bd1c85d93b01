-- Runs that serve a command or another run. They are found only by their whole id or their label.
CREATE TABLE unlisted (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    parent TEXT
) WITHOUT ROWID;
CREATE INDEX unlisted_by_parent ON unlisted (parent);

CREATE TABLE confirmations (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    target TEXT NOT NULL,
    position INTEGER NOT NULL,
    record TEXT NOT NULL,
    -- Where the same wrong output came every time: the column's identity, and the case's digest with
    -- that output's hash. Later runs take such a failure over. An imported one has neither.
    identity TEXT,
    symptom TEXT,
    PRIMARY KEY (run, target, position)
) WITHOUT ROWID;
CREATE INDEX confirmations_by_identity ON confirmations (identity, symptom);
