# A warehouse in three stages. No dependency is written here: all are read from the files. docs/plans/dataflow.md has its graph.
vars:
  via: echo    # The example only prints its commands. With `--var via=env` it would run them.
pools: {default: 4, sources: 2}

scan:
  - files: "{stage}/{name}.hql"
    dialect: hive
    params: warehouse.properties
    tags: "{{ stage }}"
    run: ["{{ via }}", hive, -f, "{{ rendered }}"]

  - files: "{stage}/{name}.sh"
    dialect: hive
    params: warehouse.properties
    tags: "{{ stage }}"
    patterns:
      depends-on-data: '--hcatalog-table (\S+)'
      produces: '--hive-table (\S+)'
      sql: 'hive -e "([^"]*)"'
    pool: sources
    run: ["{{ via }}", sh, "{{ file }}", "{{ run.date }}"]

modules:
  - {module: fact_sales, priority: 10}
