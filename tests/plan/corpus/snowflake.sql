-- case db.s.a > t u
// FROM nothing
INSERT OVERWRITE ALL WHEN x > 1 THEN INTO t (x) VALUES (x) ELSE INTO u SELECT x FROM db.s.a;
-- case a > t
CREATE OR REPLACE TRANSIENT TABLE t CLUSTER BY (x) COPY GRANTS AS
SELECT v:a.b::string, f.value FROM a, LATERAL FLATTEN(input => v:from) f QUALIFY row_number() OVER (ORDER BY 1) = 1;
-- case a > t
CREATE TABLE t CLONE a AT (OFFSET => -60);
-- case a t > a t
ALTER TABLE t SWAP WITH a;
-- case a b > t u
COPY INTO t FROM @stage/in FILE_FORMAT = (TYPE = CSV); COPY INTO u FROM (SELECT $1 FROM @stage);
COPY INTO @stage/out FROM a; COPY INTO 's3://bucket/out' FROM (SELECT * FROM b);
-- case s.a > s.t
SET source = 's.a'; USE WAREHOUSE w; INSERT INTO IDENTIFIER('s.t') SELECT * FROM TABLE($source);
-- case ${source} > t ?
INSERT INTO t SELECT * FROM IDENTIFIER($source) WHERE day = $day;
-- case a > t
CREATE DYNAMIC TABLE t TARGET_LAG = '1 hour' WAREHOUSE = w AS SELECT * FROM a;
-- case a > t
PUT file:///in/*.csv @stage;
UPDATE t SET v = a.v FROM a WHERE a.id = t.id;
-- case a > t ?
EXECUTE IMMEDIATE $$ INSERT INTO t SELECT * FROM a; $$;
-- case lake.x.c main.public.a main.raw.b > main.dw.t
USE DATABASE main; USE ROLE r; USE WAREHOUSE w; SELECT * FROM a;
USE SCHEMA dw; INSERT INTO t SELECT * FROM raw.b; USE lake.x; SELECT * FROM c;
