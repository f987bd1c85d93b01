-- name: put_invite
INSERT INTO invites VALUES (?, ?, ?, ?);

-- name: invite
SELECT role, uses_left, expires FROM invites WHERE secret_hash = ?;

-- name: spend_invite
UPDATE invites SET uses_left = uses_left - 1 WHERE secret_hash = ?;

-- name: open_invites
SELECT * FROM invites WHERE uses_left > 0 AND expires > ? ORDER BY expires;

-- name: revoke_invite
DELETE FROM invites WHERE substr(secret_hash, 1, ?) = ?;

-- name: forget_invites
DELETE FROM invites WHERE expires < ?;

-- name: put_member
INSERT INTO members (id, name, role, created, secret_hash, broker_hash, inventory) VALUES (?, ?, ?, ?, ?, ?, ?);

-- name: members
SELECT * FROM members ORDER BY created;

-- name: remove
UPDATE members SET removed = 1, inventory = NULL WHERE id = ?;

-- name: drain
UPDATE members SET drained = ? WHERE id = ?;

-- name: record
UPDATE members SET last_contact = coalesce(?, last_contact), inventory = coalesce(?, inventory) WHERE id = ?;

-- name: drained
SELECT drained FROM members WHERE id = ? AND NOT removed;
