-- case ods.a > dw.t
SET hive.exec.dynamic.partition.mode=nonstrict;
ADD JAR hdfs:///lib/*.jar;
CREATE TEMPORARY FUNCTION f AS 'org.example.F';
USE dw;
INSERT OVERWRITE TABLE dw.t PARTITION (day='2024-03-01', hour) IF NOT EXISTS
SELECT /*+ MAPJOIN(a) */ f(x), "it\"s; FROM b", hour FROM ods.a DISTRIBUTE BY hour SORT BY x;
-- case a b c > t u
FROM a JOIN b ON a.id = b.id
INSERT OVERWRITE TABLE t PARTITION (day) SELECT a.x, day WHERE a.x IN (SELECT x FROM c)
INSERT INTO TABLE u SELECT b.y, count(*) GROUP BY b.y
INSERT OVERWRITE LOCAL DIRECTORY '/out' ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' SELECT a.x;
-- case a > t u
WITH c AS (SELECT * FROM a) FROM c INSERT INTO t SELECT x INSERT INTO u SELECT y;
-- case a > t
WITH c AS (SELECT * FROM a) INSERT OVERWRITE TABLE t SELECT * FROM c;
-- case a >
FROM a SELECT x, y WHERE x > 1;
-- case a > t
INSERT OVERWRITE TABLE t SELECT TRANSFORM (x, y) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
USING 'python clean.py' AS (x INT, y STRING) FROM a CLUSTER BY x;
-- case a > t
FROM (FROM a MAP a.x, a.y USING 'map.py' AS k, v CLUSTER BY k) m INSERT OVERWRITE TABLE t REDUCE m.k, m.v USING 'reduce.py' AS k, n;
-- case a b > t
INSERT INTO t SELECT k, v, map('x', 1)['x'] FROM a LATERAL VIEW OUTER explode(pairs) p AS k, v WHERE k RLIKE '\\d;' UNION ALL
SELECT b.k, b.v, 1 FROM b TABLESAMPLE (BUCKET 1 OUT OF 4 ON k) LEFT SEMI JOIN a ON a.k <=> b.k;
-- case stg.a > dw.t_2024
SET hivevar:db=dw; set hivevar:name = t_${hivevar:year}; SET hivevar:year=2024; SET from=stg;
SET hivevar:name=t_${year};
INSERT INTO ${hivevar:db}.${name} SELECT * FROM ${hiveconf:from}.a WHERE day = '${hivevar:day}' AND user = '${env:USER}';
-- case a > t
SET hivevar:query=SELECT * FROM a; INSERT INTO t ${hivevar:query};
-- case a > ${db}.t ?
INSERT INTO ${hivevar:db}.t SELECT * FROM a;
-- case > raw.t
CREATE EXTERNAL TABLE IF NOT EXISTS raw.t (id INT COMMENT 'from x', m MAP<STRING, ARRAY<INT>>, s STRUCT<a:INT>)
PARTITIONED BY (day STRING) CLUSTERED BY (id) INTO 8 BUCKETS
ROW FORMAT SERDE 'org.example.Serde' WITH SERDEPROPERTIES ('a' = ';') STORED AS TEXTFILE LOCATION '/raw/*';
-- case a b > t u
CREATE TABLE t STORED AS ORC TBLPROPERTIES ('a'='b') AS SELECT * FROM a; CREATE TABLE u LIKE b;
-- case > t u v
LOAD DATA LOCAL INPATH '/in' OVERWRITE INTO TABLE t PARTITION (day='x'); MSCK REPAIR TABLE u;
ALTER TABLE v ADD IF NOT EXISTS PARTITION (day='x') LOCATION '/v';
-- case a > a t
ALTER TABLE t EXCHANGE PARTITION (day='x') WITH TABLE a;
-- case a b > t
ANALYZE TABLE a PARTITION (day) COMPUTE STATISTICS; EXPORT TABLE b TO '/x'; IMPORT TABLE t FROM '/x';
-- case db.Odd > t
CREATE TEMPORARY TABLE tmp AS SELECT * FROM `db`.`Odd`; INSERT INTO t SELECT * FROM tmp;
-- case > ?
source /other.hql;
-- case a > t ?
dfs -rm -r /tmp/t/*;
INSERT INTO t SELECT * FROM a;
-- case s.b s.c > dw.a
set input.dir=/data/*/x;
set job.name=Bob's load;
insert into dw.a select /*+ MAPJOIN(b) */ * from s.b;
-- don't
insert into dw.a select * from s.c;
-- case s.b > dw.a ?
set hive.exec.dynamic.partition=true
insert overwrite table dw.a select * from s.b;
-- case s.b > dw.a ?
describe s.c
insert into dw.a select * from s.b;
-- case > dw.a ?
INSERT INTO dw.a ${query};
-- case > dw.a ?
CREATE TABLE dw.a STORED AS ORC AS ${query};
-- case $db.b > dw.a ?
INSERT INTO dw.a SELECT * FROM $DB.b;
-- case dw.z > dw.a
set hivevar:t=dw.a; set hiveconf:t=dw.z; insert into ${t} select * from ${hiveconf:t};
-- case > dw.mv ?
ALTER MATERIALIZED VIEW dw.mv REBUILD;
-- case s.b > dw.a
!connect jdbc:hive2://
INSERT INTO dw.a SELECT row_number() OVER (DISTRIBUTE BY a SORT BY b), x DIV 2, current_date - 1 days
FROM s.b FOR SYSTEM_TIME AS OF '2024-03-01' SORT BY a;
-- case dw.a early other.c raw.b > dw.t other.gone
SELECT * FROM early;
use `dw`; -- from here on
CREATE TEMPORARY TABLE scratch AS SELECT * FROM a;
WITH w AS (SELECT * FROM raw.b) INSERT INTO t SELECT * FROM w JOIN scratch;
SET hivevar:next=Other;
USE ${next};
DROP TABLE gone; SELECT * FROM c JOIN scratch; USE dw;
-- case > ${db}.t ?
USE ${db}; TRUNCATE TABLE t;
