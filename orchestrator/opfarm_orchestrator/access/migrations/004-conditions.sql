-- What a worker last said of its Python and its errors, as JSON: see conditions.py.

ALTER TABLE members ADD COLUMN condition TEXT;
