-- The failures that were shrunk, each with the others that it explains.
CREATE TABLE reductions (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    target TEXT NOT NULL,
    position INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run, target, position)
);
