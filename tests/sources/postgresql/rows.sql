INSERT INTO t (
    id, name, tier, code, small, big, price, ratio, cash, single, wide, flag, bytes, uid, address, network, mac, day,
    wall, wall_ms, instant, clock, zoned, span, hours, bit_text, bit_blob, bit_number, one_bit, mood, doc, docb,
    markup, range, pairs, words, numbers, days, prices, scores, counts, notes
) VALUES (
    {n}1, 'first', 'basic', 'a', -32768, 9223372036854775807, -12.30, 123456789012345678901234567890.123456789,
    1234.50, 0.1, 1.5e300, true, '\x00ff5c', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '10.0.0.1', '10.0.0.0/8',
    '08:00:2b:01:02:03', '2024-03-01', '1500-03-01 10:00:00.123', '2024-03-01 10:00:00.123',
    '2024-03-01 11:00:00+01', '10:00:00.123456', '10:00:00.5+02', '1 year 2 mons 3 days 04:05:06.5', '1 mon',
    B'001000000001', B'101000000001', B'0101000000001', B'1', 'glad', '{"a": [1,  2]}', '{"a": [1, 2]}', '<a>b</a>',
    '[1,5)', 'a=>1, "b c"=>""', ARRAY['a', 'b,c', 'NULL'], '{3,1}', '{2024-03-01}', '{1.50}',
    array_fill(0.5::float8, ARRAY[600]), array_fill(7, ARRAY[900]), array_fill('long'::text, ARRAY[600])
);
INSERT INTO t (
    id, name, tier, big, price, single, wide, flag, address, day, wall, wall_ms, instant, clock, zoned, span, hours,
    bit_blob
) VALUES (
    {n}2, E'Zoë\t"a,b"\n\\N', NULL, -9223372036854775808, 0.00, 'NaN', '-Infinity', false, '::1', 'infinity',
    'infinity', 'infinity', 'infinity', '24:00', '01:00+05:30', '-1 mon -2 hours -0.5 seconds', '1 day -2 hours',
    B'000000000000'
);
INSERT INTO t (
    id, name, tier, day, wall, wall_ms, instant, span
) VALUES (
    {n}3, '', 'NULL', '-infinity', '-infinity', '-infinity', '-infinity', '30 hours'
);
