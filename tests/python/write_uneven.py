"""Usage: write_uneven.py PATH KIND LARGE SIZE SMALL

Writes one group of rows with pyarrow: LARGE rows whose `v` has SIZE letters or elements, and then SMALL short ones.
KIND is `text` or `list`. `one-page` is text that pyarrow gets in one piece, and so does not cut into pages, and
`one-list` has a dictionary, which makes a page of a few bytes of any list.
"""

import sys

import pyarrow as pa
import pyarrow.parquet as pq

AT = "2024-03-01T10:00:00Z"


def values(kind: str, size: int, count: int) -> pa.Array:
    if kind.endswith("list"):
        offsets = pa.array([row * size for row in range(count + 1)], pa.int32())
        return pa.ListArray.from_arrays(offsets, pa.repeat(pa.scalar(7, pa.int8()), size * count))
    # Text that is marked as JSON is checked by optimised code even in a debug build.
    return pa.ExtensionArray.from_storage(pa.json_(), pa.repeat("7" * size, count))


def main(path: str, kind: str, large: int, size: int, small: int) -> None:
    # The pieces of a column may share their memory.
    pieces = [values(kind, size, large)] if kind == "one-page" else [values(kind, size, 1)] * large
    count = large + small
    columns = {
        "id": pa.array(range(count), pa.int32()),
        "v": pa.chunked_array([*pieces, values(kind, 1, small)]),
        "at": pa.repeat(AT, count),
    }
    pq.write_table(
        pa.table(columns),
        path,
        row_group_size=count,
        compression="zstd",
        use_dictionary=kind == "one-list",
        write_statistics=False,
    )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))
