-- The same table for the `pause` strategy, where consumers hold during a load and then rewind.
-- It needs no extra column, and its records need no dates.
CREATE TABLE IF NOT EXISTS shop.person_pause (
    id    int PRIMARY KEY,
    name  text,
    phone text
);
