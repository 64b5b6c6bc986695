"""Usage: write_types.py parquet|avro FOLDER

Writes a file for each way of writing the format. Each holds a row of values with an odd id, then a row of nulls.
Prints the files' names and, for the columns c0, c1 and so on, the CQL type and the value as a CQL literal.
"""

import json
import sys
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq


class Case(NamedTuple):
    """A value with its types. A type is None where that format cannot express the value."""

    cql: str
    literal: str
    value: Any
    arrow: Any
    avro: Any


def logical(base: str, name: str, **more: Any) -> dict[str, Any]:
    return {"type": base, "logicalType": name, **more}


def array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


def record(name: str, **fields: Any) -> dict[str, Any]:
    return {"type": "record", "name": name, "fields": [{"name": key, "type": ty} for key, ty in fields.items()]}


def decimal(cql: str, digits: str, precision: int, scale: int) -> Case:
    arrow = pa.decimal128 if precision <= 38 else pa.decimal256
    avro = logical("bytes", "decimal", precision=precision, scale=scale)
    return Case(cql, digits, Decimal(digits), arrow(precision, scale), avro)


T1 = datetime(2024, 3, 1, 10, tzinfo=timezone.utc)
WALL = datetime(2024, 3, 1, 10, 0, 0, 123456)
INSTANT = WALL.replace(tzinfo=timezone.utc)
LAST_DAY = datetime(9999, 12, 31, tzinfo=timezone.utc)
RANDOM_ID = UUID("123e4567-e89b-42d3-a456-426614174000")
TIME_ID = UUID("50554d6e-29bb-11e5-b345-feff819cdc9f")
ADDRESS = pa.struct([("zip", pa.int32()), ("city", pa.string())])
MONEY = logical("fixed", "decimal", size=8, precision=18, scale=2) | {"name": "money"}
SPAN = logical("fixed", "duration", size=12) | {"name": "span"}

CASES = [
    Case("ascii", "'plain'", "plain", pa.large_string(), "string"),
    Case("text", "'Zoë said \"it''s\",\n\\ 日本 🦀'", 'Zoë said "it\'s",\n\\ 日本 🦀', pa.string(), "string"),
    Case("text", "''", "", pa.string(), "string"),
    Case("text", "'b'", "b", pa.dictionary(pa.int8(), pa.string()), {"type": "enum", "name": "e", "symbols": ["b"]}),
    Case("boolean", "true", True, pa.bool_(), "boolean"),
    Case("tinyint", "-128", -128, pa.int8(), "int"),
    Case("smallint", "32767", 32767, pa.int16(), "int"),
    Case("int", "-2147483648", -(2**31), pa.int32(), "int"),
    Case("bigint", "9223372036854775807", 2**63 - 1, pa.int64(), "long"),
    Case("varint", "18446744073709551615", 2**64 - 1, pa.uint64(), None),
    decimal("varint", "-123456789012345678901234567890", 38, 0),
    decimal("decimal", "-0.10", 5, 2),
    decimal("decimal", "1234567890123456789012345678901234567890.123456789010", 60, 12),
    Case("decimal", "-12.34", Decimal("-12.34"), pa.decimal128(18, 2), MONEY),
    Case("float", "0.1", 0.1, pa.float32(), "float"),
    Case("float", "NaN", float("nan"), pa.float32(), "float"),
    Case("double", "-1.7976931348623157e308", -sys.float_info.max, pa.float64(), "double"),
    Case("double", "-Infinity", float("-inf"), pa.float64(), "double"),
    Case("blob", "0x00ff10", b"\x00\xff\x10", pa.binary(), "bytes"),
    Case("blob", "0x", b"", pa.binary(), "bytes"),
    Case("blob", "0xcafe", b"\xca\xfe", pa.binary(2), {"type": "fixed", "name": "two", "size": 2}),
    Case("uuid", str(RANDOM_ID), RANDOM_ID.bytes, pa.uuid(), None),
    Case("uuid", str(RANDOM_ID), RANDOM_ID, None, logical("string", "uuid")),
    Case("timeuuid", str(TIME_ID), str(TIME_ID), pa.string(), "string"),
    Case("inet", "'2001:db8::1'", "2001:db8::1", pa.string(), "string"),
    Case("date", "'1969-12-31'", date(1969, 12, 31), pa.date32(), logical("int", "date")),
    Case("time", "'10:00:00.123'", time(10, 0, 0, 123000), pa.time32("ms"), logical("int", "time-millis")),
    Case("time", "'10:00:00.123456'", WALL.time(), pa.time64("us"), logical("long", "time-micros")),
    Case("time", "'23:59:59.999999999'", 86400 * 10**9 - 1, pa.time64("ns"), None),
    Case("timestamp", "1709287200123", INSTANT, pa.timestamp("ns", "+09:00"), logical("long", "timestamp-micros")),
    Case("timestamp", "1709287200123", WALL, pa.timestamp("us"), logical("long", "local-timestamp-micros")),
    Case("timestamp", "253402214400000", LAST_DAY, pa.timestamp("ms", "UTC"), logical("long", "timestamp-millis")),
    Case("duration", "-1h30m", -timedelta(minutes=90), pa.duration("ms"), None),
    Case("duration", "14mo3d7ms", b"".join(n.to_bytes(4, "little") for n in (14, 3, 7)), None, SPAN),
    Case("duration", "1y2d", "P1Y2D", pa.string(), "string"),
    Case("frozen<list<int>>", "[3, 1, 3]", [3, 1, 3], pa.list_(pa.int32()), array("int")),
    Case("frozen<list<int>>", "[]", [], pa.large_list(pa.int32()), array("int")),
    Case("set<text>", "{'a', 'b'}", ["b", "a", "b"], pa.list_(pa.string()), array("string")),
    Case("map<int, blob>", "{-2: 0x61, 10: 0x}", {10: b"", -2: b"a"}, pa.map_(pa.int32(), pa.binary()), None),
    Case(
        "map<text, frozen<set<date>>>",
        "{'k': {'2024-03-01'}, 'none': {}}",
        {"none": [], "k": [T1.date()]},
        pa.map_(pa.string(), pa.list_(pa.date32())),
        {"type": "map", "values": array(logical("int", "date"))},
    ),
    Case(
        "tuple<int, text>",
        "(1, null)",
        {"_1": 1, "_2": None},
        pa.struct([("_1", pa.int32()), ("_2", pa.string())]),
        record("pair", _1="int", _2=["null", "string"]),
    ),
    Case(
        "addr",
        "{city: 'Oz', zip: 1}",
        {"zip": 1, "city": "Oz"},
        ADDRESS,
        record("addr", zip="int", city=["null", "string"]),
    ),
    Case(
        "frozen<list<addr>>",
        "[{city: 'Oz', zip: 1}, {city: null, zip: 2}]",
        [{"zip": 1, "city": "Oz"}, {"zip": 2, "city": None}],
        pa.list_(ADDRESS),
        array("addr"),
    ),
    Case("vector<float, 3>", "[0.5, -1.0, 2000.0]", [0.5, -1.0, 2e3], pa.list_(pa.float32(), 3), array("float")),
]

PARQUET_WAYS: dict[str, dict[str, Any]] = {
    **{codec: {"compression": codec} for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd")},
    "int96": {"use_deprecated_int96_timestamps": True},
    "whole-decimals": {"store_decimal_as_integer": True},
    "plain-v2": {"use_dictionary": False, "data_page_version": "2.0", "write_page_checksum": True},
    "older-lists": {"use_compliant_nested_type": False},
}
AVRO_WAYS = ("null", "deflate", "snappy", "zstandard")


def write_parquet(path: Path, first_id: int, cases: list[Case]) -> None:
    columns = {f"c{n}": pa.array([case.value, None], case.arrow) for n, case in enumerate(cases)}
    table = pa.table({"id": [first_id, first_id + 1], "at": [T1, T1], **columns})
    pq.write_table(table, path, **PARQUET_WAYS[path.stem])


def write_avro(path: Path, first_id: int, cases: list[Case]) -> None:
    types = {f"c{n}": ["null", case.avro] for n, case in enumerate(cases)}
    schema = record("row", id="int", at=logical("long", "timestamp-millis"), **types)
    values = {name: case.value for name, case in zip(types, cases, strict=True)}
    rows = [{"id": first_id, "at": T1, **values}, {"id": first_id + 1, "at": T1, **dict.fromkeys(types)}]
    with path.open("wb") as file:
        fastavro.writer(file, schema, rows, codec=path.stem)


def main(kind: str, folder: str) -> None:
    is_avro = kind == "avro"
    cases = [case for case in CASES if (case.avro if is_avro else case.arrow) is not None]
    files = [f"{way}.{kind}" for way in (AVRO_WAYS if is_avro else PARQUET_WAYS)]
    for number, name in enumerate(files):
        (write_avro if is_avro else write_parquet)(Path(folder, name), 2 * number + 1, cases)
    json.dump({"files": files, "columns": [[case.cql, case.literal] for case in cases]}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
