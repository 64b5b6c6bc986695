-- A table for the `timestamp` strategy, where the most recently modified record wins.
-- It needs no extra column, because a record's version is the write time of its cells.
CREATE TABLE IF NOT EXISTS shop.person (
    id    int PRIMARY KEY,
    name  text,
    phone text
);
