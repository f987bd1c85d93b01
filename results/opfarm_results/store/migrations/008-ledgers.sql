-- Only an exploration that goes in rounds has one.
CREATE TABLE ledgers (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    record TEXT NOT NULL
);

-- How many results its ledger has counted in place of keeping them.
ALTER TABLE runs ADD COLUMN counted INTEGER NOT NULL DEFAULT 0;
