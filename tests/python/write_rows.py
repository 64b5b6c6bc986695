"""Usage: write_rows.py PATH [COLUMN...] < ROWS

Writes a JSON array of objects with pyarrow or, if PATH ends in .avro, with fastavro.
With columns, PATH becomes a folder of Parquet files that is partitioned by them.
"""

import json
import sys

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq


def main(path: str, *partitions: str) -> None:
    rows = json.load(sys.stdin)
    if path.endswith(".avro"):
        fields = [{"name": name, "type": ["null", "long", "string"]} for name in rows[0]]
        with open(path, "wb") as file:
            schema = {"type": "record", "namespace": "my-shop", "name": "a-row", "fields": fields}
            fastavro.writer(file, schema, rows, sync_interval=1000)
    elif partitions:
        pq.write_to_dataset(pa.Table.from_pylist(rows), path, partition_cols=list(partitions))
    else:
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=700, write_page_checksum=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
