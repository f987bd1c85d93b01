-- A copy of what the target's latest batch says, so that a matrix need not unpack one for each column.
CREATE TABLE traits (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    target TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run, target)
) WITHOUT ROWID;
