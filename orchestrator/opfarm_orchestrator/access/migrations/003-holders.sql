-- The start of a worker that last claimed its identity, as JSON: see holders.py.

ALTER TABLE members ADD COLUMN holder TEXT;
