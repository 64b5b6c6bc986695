#!/bin/sh
# export.sh TENANT FOLDER EXPORT_TIME: stands in for an export of the source as it was then. It writes DONE last.
set -eu
mkdir -p "$2"
echo "$3" > "$2/TIME"
cp "source/$1"/*.csv "$2"
for file in "$2"/*.csv; do
    # A real export asks its source for the count.
    echo $(($(wc -l < "$file") - 1)) > "${file%.csv}.rows"
done
touch "$2/DONE"
