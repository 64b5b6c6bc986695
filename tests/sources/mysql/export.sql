SELECT
    id, name, tier, CONVERT(latin USING utf8mb4), notes, tiny, tiny_u, small, small_u, medium, medium_u, usual_u,
    big, big_u, price, single + 0e0, wide, flag, one_bit, bit_number + 0, LPAD(HEX(bit_blob), 4, '0'), HEX(bytes),
    HEX(padded), HEX(large), day, wall, instant, clock, span, born, mood, moods, doc, HEX(ST_AsBinary(spot))
FROM t
