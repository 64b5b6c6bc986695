-- case a b > t
BEGIN; UPDATE ONLY t SET v = a.v::int FROM a JOIN b ON true WHERE a.id = t.id RETURNING *; COMMIT;
-- case a > t
DELETE FROM t USING a WHERE a.id = t.id;
-- case a > a t
WITH moved AS (DELETE FROM a RETURNING *) INSERT INTO t SELECT * FROM moved;
-- case a > t u
WITH new AS (INSERT INTO t SELECT * FROM a RETURNING id) UPDATE u SET seen = true FROM new WHERE new.id = u.id;
-- case a b > t
INSERT INTO t AS old SELECT * FROM ONLY a ON CONFLICT (id) DO UPDATE SET v = (SELECT v FROM b) RETURNING id;
-- case a > t
SELECT * INTO TEMP scratch FROM a; SELECT * INTO t FROM scratch;
-- case a b >
SELECT $x$ FROM no; $x$, E'\'; FROM', '{{1,2},{3,4}}'::int[], xs[1:n] FROM a, LATERAL (SELECT * FROM b) l, generate_series(1, 3) FOR UPDATE;
-- case a b > t u
COPY t (x) FROM '/in.csv' CSV; COPY a TO STDOUT; COPY (SELECT * FROM b) TO '/out';
\copy u from 'in.csv' with csv
-- case a > t u
COPY t (x) FROM stdin;
it's; FROM data
\.
INSERT INTO u SELECT * FROM a;
-- case mart.a > mart.t
\set ON_ERROR_STOP on
\set schema 'mart'
INSERT INTO :schema.t SELECT * FROM :"schema".a WHERE day = :'day' AND n < :n;
-- case a > v
CREATE MATERIALIZED VIEW IF NOT EXISTS v AS SELECT * FROM a WITH NO DATA;
-- case > v ?
REFRESH MATERIALIZED VIEW CONCURRENTLY v;
-- case a b c > p t
CREATE UNLOGGED TABLE t (LIKE a INCLUDING ALL); CREATE TABLE p PARTITION OF b FOR VALUES FROM (1) TO (2);
CREATE UNIQUE INDEX i ON c USING btree (x); VACUUM (ANALYZE) c;
-- case > a b
TRUNCATE ONLY a, b RESTART IDENTITY;
-- case a > t ?
DO $$ BEGIN INSERT INTO t SELECT * FROM a; END $$;
-- case a > t
EXPLAIN ANALYZE INSERT INTO t SELECT * FROM a;
-- case > ?
\i other.sql
-- case s.b s.c > dw.a
SELECT max(x) AS most FROM s.c \gset
CREATE TABLE dw.a (x int, LIKE s.b INCLUDING ALL);
-- case b c dw.a > dw.t
SET search_path TO "$user", dw; INSERT INTO t SELECT * FROM a;
SET search_path = dw, public; SELECT * FROM b;
SET SCHEMA 'dw'; RESET search_path; SELECT * FROM c;
