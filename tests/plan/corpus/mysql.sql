-- case a > t
# FROM nothing
REPLACE INTO `t` SELECT REPLACE(x, "a", 'it\'s'), 1--1 FROM a FORCE INDEX (i);
-- case a > t
INSERT IGNORE t (x) SELECT x FROM a ON DUPLICATE KEY UPDATE x = VALUES(x), y = 1;
-- case > t
INSERT INTO t SET x = 1;
-- case a > t
UPDATE a JOIN t x ON a.id = x.id SET x.v = a.v;
-- case a t > ?
UPDATE a JOIN t ON a.id = t.id SET v = 1;
-- case a > t
DELETE x FROM t x JOIN a ON a.id = x.id;
-- case a > t
DELETE FROM x USING t AS x JOIN a WHERE a.id = x.id;
-- case new t > new old t
RENAME TABLE t TO old, new TO t;
-- case > t
LOAD DATA LOCAL INFILE 'in.csv' REPLACE INTO TABLE t FIELDS TERMINATED BY ';';
-- case a > t
CREATE TABLE t (id INT) ENGINE=InnoDB SELECT id FROM a;
-- case a b >
SET @most = (SELECT max(x) FROM a); SELECT x INTO @x FROM b; SELECT 1 FROM dual;
-- case a > v
CREATE ALGORITHM=MERGE SQL SECURITY INVOKER VIEW v AS SELECT * FROM a;
-- case a > t u ?
DELIMITER $$
CREATE PROCEDURE p() BEGIN INSERT INTO t SELECT * FROM a; END$$
DELIMITER ;
TRUNCATE u;
-- case a > a b
ALTER TABLE a ADD COLUMN x INT, RENAME TO b;
-- case b > v
/*!50001 CREATE VIEW v AS SELECT * FROM b */;
-- case b > a
UPDATE a, b SET a.x = b.x;
-- case dw.a > dw.t
USE dw; INSERT INTO t SELECT * FROM a;
