# Every key but `include` and `plan`. journal.jsonl is of a run in which `late[2]` has failed.
vars: {tenants: [{id: acme}, {id: beta}], mood: null}
shared: [count]
keep-runs: all
pools: {default: 1, heavy: 1}
defaults: {run: 'echo {{ instance }} {{ mood }} {{ run.date }} >> trace; ! test -e {{ instance }}.broken'}
scan:
  - {files: "sql/{name}.sh", module: "{{ name }}", dialect: hive, params: [], ignore: [old_*],
     patterns: {depends-on-data: 'from (\S+)', produces: 'to (\S+)', sql: 'hive -e "(.*)"'}}
modules:
  - module: first
    for-each: {t: tenants}
    tags: [erp]
    vars: {table: "{{ t.id }}.orders"}
    produces: "{{ table }}"
    wait: {at: "00:00", file: plan.yaml, probe: "true", settle: 0s, every: 1s, timeout: 1h}
    until: {probe: "true", every: 1s, timeout: 1h}
    pool: heavy
    priority: 1
  - module: find
    depends-on-data: [first, external:calendar]
    run: [sh, -c, 'echo "{\"rows\": [1, 2, 3], \"count\": 3}" > "$PLAN_OUTPUT"']
  - module: late
    depends-on-data: find
    for-each: {n: rows}
    parallel: 1
    fail-fast: true
    retries: 1
    retry-delay: 1ms
    timeout: 1h
    on-failure: "true"
    finally: "true"
  - {module: load, if: false, load: {table: shop.person, files: "*.csv", as-of-file: TIME, sweep: true, shards: 2}}
  - {module: scores, if: false, load: {table: shop.orders, source: scores, files: scores.csv, as-of-file: TIME, verify: true}}
  - {module: last, depends-on-data: late, depends-on-keys: load, run: "echo last {{ count }} {{ rows | sum }} >> trace"}
entries:
  night: {cron: "0 2 * * *", timezone: Europe/Paris, deadline: "08:00", select: "*", vars: {mood: calm}, finally: "true"}
