-- A producer's outbox and its rows, as format 1 stored them. Never change this file.
CREATE TABLE sqsonce_outbox (
    queue     text COLLATE "C" NOT NULL,
    position  bigint GENERATED ALWAYS AS IDENTITY (CACHE 1),  -- a larger cache would break the order
    group_id  text COLLATE "C",  -- null: in no group, so in no order
    message   text        NOT NULL,  -- JSON
    emitted   timestamptz NOT NULL DEFAULT now(),
    failures  integer     NOT NULL DEFAULT 0,
    retry_at  timestamptz,       -- null: no send has failed
    error     text,
    PRIMARY KEY (queue, position)
);

CREATE INDEX sqsonce_outbox_groups ON sqsonce_outbox (queue, group_id, position) WHERE group_id IS NOT NULL;
CREATE INDEX sqsonce_outbox_failed ON sqsonce_outbox (queue, retry_at) WHERE retry_at IS NOT NULL;

INSERT INTO sqsonce_outbox (queue, group_id, message, emitted, failures, retry_at, error) VALUES
    ('q', 'g', '{"queue":"q","body":"ship \u003cé\u003e","group":"g","attributes":{"k":"v"},"trace_header":"Root=1-5759e988-bd862e3fe1be46a994272793","id":"first"}',
        '2020-01-01 00:00:00Z', 2, '2020-01-01 00:01:00Z', 'down'),
    ('q', 'g', '{"queue":"q","body":"bill","group":"g","id":"second"}', '2020-01-01 00:00:01Z', 0, NULL, NULL);
