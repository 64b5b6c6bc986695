-- case a b > t
CREATE OR REPLACE TEMPORARY VIEW v AS SELECT * FROM a; CACHE TABLE c AS SELECT * FROM v JOIN b USING (id);
INSERT OVERWRITE t SELECT * FROM c; UNCACHE TABLE c;
-- case a > cat.db.t
CREATE OR REPLACE TABLE cat.db.t USING delta PARTITIONED BY (day) OPTIONS (path '/t') AS SELECT * FROM a;
-- case a > t
CREATE GLOBAL TEMP VIEW g AS SELECT * FROM a; INSERT INTO t BY NAME SELECT * FROM global_temp.g;
-- case a > t
MERGE INTO t USING a ON t.id = a.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
-- case a > t
INSERT INTO t TABLE a;
-- case a > t
INSERT INTO t SELECT transform(xs, x -> x + 1), r'\' FROM a LEFT ANTI JOIN range(10) r ON a.id = r.id;
-- case a b > t
CREATE TABLE t SHALLOW CLONE a; OPTIMIZE b ZORDER BY (id); REFRESH TABLE b;
-- case db.a > t
SET source = db.a; INSERT INTO IDENTIFIER('t') SELECT * FROM ${source};
-- case a > t
INSERT INTO t SELECT * FROM a PIVOT (sum(v) FOR k IN ('x', 'y'));
-- case > t
COPY INTO t FROM '/in' FILEFORMAT = CSV;
-- case s.d > dw.c_ ?
insert into dw.c_{day} select * from s.d
-- case > dw.a ?
INSERT INTO dw.a SELECT * FROM table_changes('s.b', 1);
-- case > ?
CREATE TEMPORARY VIEW v USING jdbc OPTIONS (dbtable 's.b');
-- case s.b > dw.a
INSERT INTO dw.a REPLACE WHERE day = 1 SELECT * FROM s.b;
-- case lake.x.b main.raw.a > main.dw.t
USE CATALOG main; USE SCHEMA dw; INSERT INTO t SELECT * FROM raw.a JOIN lake.x.b;
