UPDATE t SET name = 'changed' WHERE id IN (11, 21);
INSERT INTO t (id, name) VALUES (30, 'deleted'), (31, 'moved');
DELETE FROM t WHERE id = 30;
UPDATE t SET id = 32 WHERE id = 31;
INSERT INTO t (id, name) VALUES (99, 'last');
