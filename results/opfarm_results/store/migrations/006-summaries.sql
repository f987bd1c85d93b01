-- Whether the run came from a bundle.
ALTER TABLE runs ADD COLUMN imported INTEGER NOT NULL DEFAULT 0;

-- The names of the workers that it was launched without, as a JSON array.
ALTER TABLE runs ADD COLUMN absent TEXT NOT NULL DEFAULT '[]';
