-- name: members
SELECT id, name, role, created, secret_hash, broker_hash, removed FROM members;

-- name: keep_removed
INSERT INTO members (id, name, role, created, secret_hash, broker_hash, removed)
VALUES (:id, :name, :role, :created, :secret_hash, :broker_hash, 1)
ON CONFLICT (id) DO UPDATE SET removed = 1, inventory = NULL;

-- name: void_logins
UPDATE members SET removed = 1 WHERE role != 'worker';

-- name: void_invites
DELETE FROM invites;

-- name: void_sessions
DELETE FROM sessions;
