COPY (SELECT
    id, name, tier, code, small, big, price, ratio, cash::numeric, single, wide, flag, bytes, uid, address, network,
    mac, day, wall, wall_ms, instant, clock, zoned, span, hours, bit_text, bit_blob, bit_number, one_bit, mood, doc,
    docb, markup, range, pairs, words, numbers, days, prices, scores, counts, notes
FROM t) TO STDOUT {options}
