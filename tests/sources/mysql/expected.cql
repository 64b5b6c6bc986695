CREATE TABLE t (
    id int PRIMARY KEY,
    name text,
    tier text,
    latin text,
    notes text,
    tiny tinyint,
    tiny_u smallint,
    small smallint,
    small_u int,
    medium int,
    medium_u int,
    usual_u bigint,
    big bigint,
    big_u varint,
    price decimal,
    single float,
    wide double,
    flag boolean,
    one_bit boolean,
    bit_number varint,
    bit_blob blob,
    bytes blob,
    padded blob,
    large blob,
    day date,
    wall timestamp,
    instant timestamp,
    clock time,
    span duration,
    born int,
    mood text,
    moods text,
    doc frozen<map<text, int>>,
    spot blob
);
INSERT INTO t (
    id, name, tier, latin, notes, tiny, tiny_u, small, small_u, medium, medium_u, usual_u, big, big_u, price, single,
    wide, flag, one_bit, bit_number, bit_blob, bytes, padded, large, day, wall, instant, clock, span, born, mood,
    moods, doc, spot
) VALUES (
    {n}1, 'first', 'basic', 'é', 'long', -128, 255, -32768, 65535, -8388608, 16777215, 4294967295, -1,
    18446744073709551615, -1234567890123456789012345678.90, 0.1, 1.5e300, true, true, 18374686479671626241, 0x0a01,
    0x00ff5c0a09, 0x010000, 0xcafe, '2024-03-01', '2024-03-01 10:00:00.123Z', '2024-03-01 10:00:00.123Z',
    '10:00:00.123456', 838h59m59s, 2024, 'sad', 'glad,sad', {'a': 1, 'b': 2},
    0x0101000000000000000000f03f0000000000000040
);
INSERT INTO t (
    id, name, tier, big, big_u, price, single, flag, one_bit, bit_number, bit_blob, bytes, day, wall, span, moods
) VALUES (
    {n}2, 'Zoë 🙂	"a,b"
\N', null, -9223372036854775808, 9223372036854775808, 0.00, 1234.56, false, false, 0,
    0x0001, 0x, null, null, -1h2m3s500ms, ''
);
INSERT INTO t (
    id, name, tier, big_u, day, wall, span
) VALUES (
    {n}3, '', 'NULL', 5, '1000-01-01', 253402300799000, 10h
);
UPDATE t SET name = 'changed' WHERE id IN (11, 21);
INSERT INTO t (id, name) VALUES (32, 'moved');
INSERT INTO t (id, name) VALUES (99, 'last');
UPDATE t SET tier = 'basic' WHERE id IN (32, 99);
