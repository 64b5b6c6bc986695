CREATE TABLE t (
    id int PRIMARY KEY,
    name text,
    gone text,
    oid text,
    small int,
    big bigint,
    wide double,
    price decimal,
    flag boolean,
    born timestamp,
    bytes blob,
    uid uuid,
    numbers frozen<list<bigint>>,
    dates map<text, timestamp>,
    city text,
    pattern text,
    stamp text,
    code text,
    least text,
    doc text
);
INSERT INTO t (
    id, name, oid, small, big, wide, price, flag, born, bytes, uid, numbers, dates, city, pattern, stamp, code, least, doc
) VALUES (
    {n}1, 'changed', '65e1a7a0aaaaaaaaaaaaaaaa', -5, 9223372036854775807, 0.1, 12.50, true, '2024-03-01 10:00:00.120Z',
    0x00ff5c, a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11, [1, 2], {'a': '2024-03-01 10:00:00Z'}, 'Oz',
    '{"$regularExpression":{"pattern":"^a","options":"i"}}', '{"$timestamp":{"t":5,"i":1}}', 'f()', '{"$minKey":1}',
    '{"n":7,"x":[1.0,1.5E+10,1E-07],"at":{"$date":"2024-03-01T10:00:00Z"},"s":"é <🙂>\n"}'
);
INSERT INTO t (id, name, wide, price, born) VALUES ({n}2, 'Zoë 🙂 "NaN"', NaN, -1.5E+30, -456451200000);
INSERT INTO t (id, name, wide) VALUES ({n}3, '', -Infinity);
INSERT INTO t (id, name) VALUES (32, 'replaced');
INSERT INTO t (id, name) VALUES (99, 'last');
