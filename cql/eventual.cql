-- The same table for the `eventual` strategy, the baseline, where the last record to arrive wins.
-- A late file puts old values back here.
CREATE TABLE IF NOT EXISTS shop.person_eventual (
    id    int PRIMARY KEY,
    name  text,
    phone text
);
