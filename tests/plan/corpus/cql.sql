-- case shop.a > shop.T
// FROM nothing
USE shop; CONSISTENCY QUORUM;
INSERT INTO shop."T" (id, m) VALUES (5b6962dd-3f90-4c93-8f61-eabfa4a803e2, {'a': 'b; FROM c'}) IF NOT EXISTS USING TTL 60;
SELECT JSON * FROM Shop.A WHERE token(id) > 0 ALLOW FILTERING;
-- case > a b c
BEGIN UNLOGGED BATCH USING TIMESTAMP 1
  UPDATE a USING TTL 5 SET s = s + {'x'} WHERE id = 1
  DELETE m['k'], v FROM b USING TIMESTAMP 1 WHERE id = 1;
  INSERT INTO c JSON $${"id": 1}$$;
APPLY BATCH;
-- case > t u v
CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy'};
CREATE TABLE IF NOT EXISTS t (id int, m map<text, frozen<list<int>>>, PRIMARY KEY ((id))) WITH CLUSTERING ORDER BY (id DESC);
TRUNCATE u; ALTER TABLE v RENAME a TO b;
-- case a > v
CREATE MATERIALIZED VIEW v AS SELECT * FROM a WHERE x IS NOT NULL PRIMARY KEY (x, id);
-- case a > t
COPY t (id, v) FROM 'in.csv' WITH HEADER = true; COPY a TO 'out.csv';
-- case > ?
SOURCE 'other.cql';
-- case > Shop.t
USE "Shop"; TRUNCATE t;
