SELECT
    id, name, tier, CONVERT(latin USING utf8mb4), notes, tiny, tiny_u, small, small_u, medium, medium_u, usual_u,
    big, big_u, price, single + 0e0, wide, flag, one_bit, bit_number + 0, CAST(bit_blob AS BINARY), bytes, padded,
    large, day, wall, instant, clock, span, born, mood, moods, doc, ST_AsBinary(spot)
FROM t
