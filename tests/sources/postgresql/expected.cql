CREATE TABLE t (
    id int PRIMARY KEY,
    name text,
    tier text,
    code text,
    small smallint,
    big bigint,
    price decimal,
    ratio decimal,
    cash decimal,
    single float,
    wide double,
    flag boolean,
    bytes blob,
    uid uuid,
    address inet,
    network text,
    mac text,
    day date,
    wall timestamp,
    wall_ms timestamp,
    instant timestamp,
    clock time,
    zoned time,
    span duration,
    hours duration,
    bit_text text,
    bit_blob blob,
    bit_number int,
    one_bit boolean,
    mood text,
    doc text,
    docb text,
    markup text,
    range text,
    pairs frozen<map<text, text>>,
    words frozen<list<text>>,
    numbers set<int>,
    days frozen<list<date>>,
    prices frozen<list<decimal>>,
    scores frozen<set<double>>,
    counts frozen<set<int>>,
    notes frozen<set<text>>
);
INSERT INTO t (
    id, name, tier, code, small, big, price, ratio, cash, single, wide, flag, bytes, uid, address, network, mac, day,
    wall, wall_ms, instant, clock, zoned, span, hours, bit_text, bit_blob, bit_number, one_bit, mood, doc, docb,
    markup, range, pairs, words, numbers, days, prices, scores, counts, notes
) VALUES (
    {n}1, 'first', 'basic', 'a  ', -32768, 9223372036854775807, -12.30, 123456789012345678901234567890.123456789,
    1234.50, 0.1, 1.5e300, true, 0x00ff5c, a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11, '10.0.0.1', '10.0.0.0/8',
    '08:00:2b:01:02:03', '2024-03-01', -14826635999877, '2024-03-01 10:00:00.123Z', '2024-03-01 10:00:00Z',
    '10:00:00.123456', '08:00:00.5', 1y2mo3d4h5m6s500ms, 730h30m, '001000000001', 0x0a01, 2561, true, 'glad',
    '{"a": [1,  2]}', '{"a": [1, 2]}', '<a>b</a>', '[1,5)', {'a': '1', 'b c': ''}, ['a', 'b,c', 'NULL'], {1, 3},
    ['2024-03-01'], [1.50], {0.5}, {7}, {'long'}
);
INSERT INTO t (
    id, name, tier, big, price, single, wide, flag, address, day, wall, wall_ms, instant, clock, zoned, span, hours,
    bit_blob
) VALUES (
    {n}2, 'Zoë	"a,b"
\N', null, -9223372036854775808, 0.00, NaN, -Infinity, false, '::1', '9999-12-31',
    253402300799999, 253402300799999, 253402300799999, '23:59:59.999999999', '19:30:00', -1mo2h500ms, 22h, 0x0000
);
INSERT INTO t (
    id, name, tier, day, wall, wall_ms, instant, span
) VALUES (
    {n}3, '', 'NULL', '0001-01-01', -62135596800000, -62135596800000, -62135596800000, 30h
);
UPDATE t SET name = 'changed' WHERE id IN (11, 21);
INSERT INTO t (id, name) VALUES (32, 'moved');
INSERT INTO t (id, name) VALUES (99, 'last');
UPDATE t SET tier = 'basic' WHERE id IN (32, 99);
