"""Usage: write_pandas.py

Writes one data frame into the present folder, in each of the ways that pandas offers.
"""

import datetime
import decimal
import json
import uuid

import pandas as pd

AT = pd.Timestamp("2024-03-01T10:00:00Z")


def frame() -> pd.DataFrame:
    return pd.DataFrame(
        {
            "id": [1, 2],
            "at": [AT, AT],
            "words": ['a "b",\t\\n é\n2', None],
            "flag": pd.array([True, None], dtype="boolean"),
            # A missing value turns a column of integers into floats.
            "small": [3, None],
            "large": pd.array([2**63 - 1, None], dtype="Int64"),
            "ratio": [0.125, None],
            "price": [decimal.Decimal("12345678901234567890.10"), None],
            "day": [datetime.date(1969, 12, 31), None],
            "clock": [datetime.time(23, 59, 59, 500000), None],
            "seen": [pd.Timestamp("2024-03-01T11:00:00.123+01:00"), None],
            "token": [str(uuid.UUID(int=255)), None],
        }
    )


def main() -> None:
    rows = frame()
    rows.to_csv("plain.csv", index=False)
    rows.to_csv("indexed.tsv", sep="\t")
    rows.to_csv("marked.csv", index=False, na_rep="NULL")
    rows.to_parquet("rows.parquet")
    as_text = rows.assign(price=rows["price"].map(str, na_action="ignore"))
    as_text.to_json("rows.jsonl", orient="records", lines=True, date_format="iso")
    rounded = pd.DataFrame({"id": [1, 2], "at": [AT.isoformat()] * 2, "large": [2**53 + 1, None]})
    rounded.to_csv("rounded.csv", index=False)
    rounded.to_parquet("rounded.parquet")
    with open("nan.jsonl", "w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rounded.tail(1).to_dict("records"))


if __name__ == "__main__":
    main()
