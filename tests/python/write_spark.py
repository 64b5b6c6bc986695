"""Usage: write_spark.py ZONE

Has Spark, running in that zone, write one table into the present folder: as Parquet in its legacy calendar, and
as partitioned CSV, JSON and Hive text. Prints the table's dates and times as Spark reads them back.
"""

import json
import sys

from pyspark.sql import SparkSession

TIMES = ["0001-01-01 00:00:00", "1000-03-01 12:00:00.5", "1582-10-04 23:59:59", "1850-06-01 01:02:03", "1950-01-01"]

ROWS = r"""
    SELECT * FROM VALUES
    (1, TIMESTAMP '2024-03-01T10:00:00Z', 'a "b", \\ é', '', -1.50BD, 0.1D, true, DATE '1969-12-31', 'n/a'),
    (2, TIMESTAMP '2024-03-01T10:00:00Z', NULL, 'NULL', NULL, NULL, NULL, NULL, NULL)
    AS rows(id, at, words, other, price, ratio, flag, day, zone)
"""
PARTS = "array('a', ' b') AS tags, map('k', array(1, 2)) AS counts, X'00ff' AS photo"


def write_legacy(spark: SparkSession) -> list[dict[str, object]]:
    values = ", ".join(f"({number}, TIMESTAMP '{time}')" for number, time in enumerate(TIMES))
    times = spark.sql(f"SELECT id, seen, CAST(seen AS date) AS day FROM VALUES {values} AS t(id, seen)")
    spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
    spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", "LEGACY")
    for kind in ["INT96", "TIMESTAMP_MICROS"]:
        spark.conf.set("spark.sql.parquet.outputTimestampType", kind)
        times.coalesce(1).write.parquet(kind)
    shown = spark.read.parquet("INT96").selectExpr("id", "unix_millis(seen) AS seen", "CAST(day AS string) AS day")
    return [row.asDict() for row in shown.orderBy("id").collect()]


def main(zone: str) -> None:
    builder = SparkSession.builder.master("local[1]").enableHiveSupport()
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.session.timeZone": zone,
        "spark.driver.extraJavaOptions": f"-Duser.timezone={zone} -XX:TieredStopAtLevel=1",
    }
    for name, value in settings.items():
        builder = builder.config(name, value)
    spark = builder.getOrCreate()
    rows = spark.sql(ROWS)
    rows.write.partitionBy("zone").csv("csv", header=True)
    rows.write.partitionBy("zone").json("json")
    spark.sql(f"INSERT OVERWRITE LOCAL DIRECTORY 'hive' STORED AS TEXTFILE SELECT *, {PARTS} FROM ({ROWS})")
    print(json.dumps(write_legacy(spark)))


if __name__ == "__main__":
    main(*sys.argv[1:])
