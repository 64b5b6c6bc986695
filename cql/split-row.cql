-- A table for the `split-row` strategy, where a key has a BATCH row and a STREAMING row.
-- A reader takes the one with the higher version, and only if its `deleted` is false.
CREATE TABLE IF NOT EXISTS shop.person_split (
    id      int,
    channel text,
    name    text,
    phone   text,
    version bigint,
    deleted boolean,
    PRIMARY KEY (id, channel)
);
