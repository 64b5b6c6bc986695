# shellcheck shell=bash

# Prints the folder of PostgreSQL's programs, or fails if the server is not installed.
find_postgresql() {
  local initdb
  # Debian keeps the server's programs off the PATH.
  for initdb in "$(command -v initdb)" /usr/lib/postgresql/*/bin/initdb; do
    if [[ -x $initdb ]]; then
      dirname "$(readlink -f "$initdb")"
      return
    fi
  done
  return 1
}
