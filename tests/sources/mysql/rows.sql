SET sql_mode = '';
INSERT INTO t (
    id, name, tier, latin, notes, tiny, tiny_u, small, small_u, medium, medium_u, usual_u, big, big_u, price, single,
    wide, flag, one_bit, bit_number, bit_blob, bytes, padded, large, day, wall, instant, clock, span, born, mood,
    moods, doc, spot
) VALUES (
    {n}1, 'first', 'basic', 'é', 'long', -128, 255, -32768, 65535, -8388608, 16777215, 4294967295, -1,
    18446744073709551615, -1234567890123456789012345678.90, 0.1, 1.5e300, true, b'1', 0xff00000000000a01,
    b'101000000001', 0x00ff5c0a09, 0x01, 0xcafe, '2024-03-01', '2024-03-01 10:00:00.123', '2024-03-01 10:00:00.123',
    '10:00:00.123456', '838:59:59', 2024, 'sad', 'glad,sad', '{"a": 1, "b": 2}', POINT(1, 2)
);
INSERT INTO t (
    id, name, tier, big, big_u, price, single, flag, one_bit, bit_number, bit_blob, bytes, day, wall, span, moods
) VALUES (
    {n}2, 'Zoë 🙂\t"a,b"\n\\N', NULL, -9223372036854775808, 9223372036854775808, 0.00, 1234.56, false, b'0', 0, 1,
    '', '0000-00-00', '0000-00-00 00:00:00', '-01:02:03.5', ''
);
INSERT INTO t (
    id, name, tier, big_u, day, wall, span
) VALUES (
    {n}3, '', 'NULL', 5, '1000-01-01', '9999-12-31 23:59:59', '10:00:00'
);
