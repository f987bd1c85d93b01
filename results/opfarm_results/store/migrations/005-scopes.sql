-- Where a target answers only some of its run's cases: their positions, as a JSON array.
ALTER TABLE targets ADD COLUMN scope TEXT;

-- How many pairs of a case and a target those scopes leave out.
ALTER TABLE runs ADD COLUMN unplanned INTEGER NOT NULL DEFAULT 0;
