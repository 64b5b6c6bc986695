-- The copy of a PostgreSQL table, for docs/guides/mirror-postgresql.md.
CREATE TABLE IF NOT EXISTS shop.customer (
    id int PRIMARY KEY,
    name text,
    phone text,
    tier text,
    balance decimal,
    ratio decimal,
    active boolean,
    born date,
    uid uuid,
    tags frozen<list<text>>,
    prefs text,
    avatar blob,
    notes text,
    seen timestamp,
    updated_at timestamp
);
