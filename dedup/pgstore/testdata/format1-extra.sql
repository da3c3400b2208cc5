-- A row with every optional field, as format 1 stored it. Never change this file.
INSERT INTO sqsonce_records (id, status, owner, doubt, failures, error, fingerprint, data, outbox, extra)
VALUES ('shop#Paid#o-1', 'RELEASED', 'A', false, 1, 'boom', 'bytes:x', '', '',
    '{"failures_by_payload":"0a1b2c3d=3 4e5f6a7b=1","kind":"envelope:Paid","owner":"A","steps":"step:a#1\nstep:b#1","unfinished":2}');
