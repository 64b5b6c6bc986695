-- A table for the `lwt` strategy, where a record is written only if its version is above the row's.
-- A delete stays as a row with a delete flag, so a reader takes a row only where `deleted` is false.
CREATE TABLE IF NOT EXISTS shop.person_lwt (
    id      int PRIMARY KEY,
    name    text,
    phone   text,
    version bigint,
    deleted boolean
);
