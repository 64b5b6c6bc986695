//! The rules of `scan`: from files to modules, their settings, their variables and their rendered text.

use crate::site::Site;
use testkit::*;

fn module(site: &Site, name: &str) -> Value {
    let graph = site.plan(&["graph", "--format", "json"]).ok().json();
    let found = graph["modules"].as_array().unwrap().iter().find(|module| module["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {graph}")).clone()
}

fn tables(site: &Site, name: &str) -> Value {
    let module = module(site, name);
    json!([module["reads"], module["writes"], module["guessed"]])
}

#[test]
fn a_script_joins_the_night_by_being_saved_and_manual_settings_merge_on_top() {
    let site = Site::new(
        r#"
        pools: {default: 1}
        scan:
          - {files: "sql/{layer}/{name}.sql", tags: "{{ layer }}", depends-on-data: start, run: "echo {{ layer }}:{{ file }} >> trace"}
        modules:
          - {module: start}
          - {module: extra, run: echo extra >> trace, priority: -1}
          - {module: orders, tags: erp, depends-on-data: extra}"#,
    );
    site.file("sql/mart/a.sql", "INSERT INTO sales\nSELECT *\nFROM stg.orders");
    site.file("sql/stage/orders.sql", "INSERT INTO STG.Orders SELECT * FROM orders").run().ok();
    assert_eq!(site.trace(), "extra stage:sql/stage/orders.sql mart:sql/mart/a.sql");
    let orders = module(&site, "orders");
    assert_eq!((&orders["tags"], &orders["after"]), (&json!(["stage", "erp"]), &json!(["start", "extra"])));

    site.file("sql/stage/z.sql", "-- A second writer.\nDELETE FROM stg.orders");
    assert_eq!(site.dry_run(&["-s", "+a and tag:*a*"]), "z orders a");
    let edges = site.plan(&["graph", "--json"]).ok().json()["edges"].take();
    let edge = edges.as_array().unwrap().iter().find(|edge| edge["from"] == "z").unwrap();
    assert_eq!(
        json!([edge["to"], edge["via"], edge["file"], edge["line"]]),
        json!(["a", ["stg.orders"], "sql/mart/a.sql", 3])
    );

    site.file("sql/stage/z.sql", "\n\nINSERT INTO orders SELECT * FROM sales".trim_start());
    site.plan(&["check"]).exits(2).says(&["a -> z -> orders -> a", "sql/stage/z.sql:1", "sql/mart/a.sql:3"]);
}

#[test]
fn each_tenant_has_its_own_tables_and_a_rendered_file_in_which_values_stay_text() {
    let site = Site::new(
        r#"
        vars: {tenants: [{id: acme}, {id: beta}], note: "it's \\", parts: [x, y]}
        scan: [{files: "{name}.hql", dialect: hive, for-each: {t: tenants}, run: "cat {{ rendered }} > {{ t.id }}.{{ name }}"}]
        modules: [{module: report, for-each: {t: tenants}, depends-on-data: "{{ t.id }}.sales"}]"#,
    );
    let script = "SET hivevar:parts=own;\n{% for p in parts %}\nDELETE FROM {{ t.id }}.{{ p }};\n{% endfor %}\n\
                  INSERT INTO ${hivevar:t.id}.sales SELECT '{{ note }}', ${parts}, ${env:X} FROM raw;";
    site.file("sales.hql", script).run().ok();
    assert_eq!(tables(&site, "sales[beta]"), json!([["raw"], ["beta.sales", "beta.x", "beta.y"], false]));
    assert_eq!(module(&site, "sales[beta]")["uses"][0]["line"], 5);
    assert_eq!(site.dry_run(&["-s", "+report[beta]"]), "sales[beta] report[beta]");
    assert!(
        site.read("acme.sales").ends_with(r"INSERT INTO acme.sales SELECT 'it\'s \\', ${parts}, ${env:X} FROM raw;")
    );

    site.plan(&["run", "--var", "parts=['x; DROP TABLE y']"]).exits(2).says(&[
        "sales.hql",
        "would not stay text",
        "| safe",
    ]);
    site.file("sales.hql", "INSERT INTO {{ t.id }}.sales\nSELECT {{ nte }}")
        .plan(&["check"])
        .exits(2)
        .says(&["sales.hql:2", "`note`"]);
}

#[test]
fn patterns_find_tables_through_variables_continued_lines_and_parameter_files() {
    let site = Site::new(
        r#"
        scan:
          - files: ["jobs/{name}.sh", "jobs/{name}.xml"]
            params: [common.properties, "jobs/{{ name }}.yaml", "jobs/{{ name }}.options"]
            dialect: mysql
            ignore: ["old_*", "audit.*"]
            patterns:
              depends-on-data: ['--table\s+(\S+)', '<input>(.*?)</input>']
              produces: '--hive-table (\S+)'
              sql: '--query "([^"]*)"'"#,
    );
    site.file("common.properties", "# shared\nzone = raw\nfilter=WHERE 1 \\\n  = 1\n");
    site.file("jobs/a.sh", "# sqoop --table no\nT='Orders'\nsqoop --table \"$T\" --hive-table \\\n  ${zone}.${T}\nT=next\nx --table $T --table audit.log");
    site.file("jobs/b.sh", "sqoop --query \"$query $filter AND \\$CONDITIONS\" --hive-table ${DB:-raw}.b");
    site.file("jobs/b.yaml", "query: |\n  SELECT * FROM x\n  JOIN y USING (id)");
    site.file("jobs/c.sh", "DB=$1\nsqoop --options-file c.options --hive-table $DB.c")
        .file("jobs/c.options", "--table\nc\n");
    site.file("jobs/d.xml", "<!-- <input>no</input> -->\n<input>raw.b</input>");
    site.file("jobs/e.sh", "echo nothing").file("jobs/old_f.sh", "").file("jobs/g.py", "");
    assert_eq!(tables(&site, "a"), json!([["next", "orders"], ["raw.orders"], false]));
    assert_eq!(
        module(&site, "a")["uses"][2],
        json!({"table": "raw.orders", "access": "write", "file": "jobs/a.sh", "line": 4})
    );
    assert_eq!(tables(&site, "b"), json!([["x", "y"], ["raw.b"], false]));
    assert_eq!(tables(&site, "c"), json!([["c"], ["${DB}.c"], true]));
    assert_eq!(module(&site, "d")["after"], json!(["b"]));
    let checked = site.plan(&["check"]).ok().prints(&["modules 5"]);
    let checked =
        checked.says(&["jobs/e.sh: the tables here are a guess: no pattern", "jobs/g.py: no rule", "jobs/c.sh:2"]);
    assert_eq!(checked.stderr.lines().count(), 3, "{checked}");
    site.plan(&["check", "--strict"]).exits(2).says(&["jobs/g.py"]);
    assert!(!site.plan(&["check", "--var", "DB=raw"]).ok().stderr.contains("c.sh"));
}

#[test]
fn a_reader_waits_for_its_table_however_the_database_is_named() {
    for (writer, reader) in [
        ("USE dw; TRUNCATE orders", "SELECT * FROM dw.orders"),
        ("TRUNCATE dw.orders", "USE dw; SELECT * FROM orders"),
        // The database of a script with no `USE` is chosen by its client.
        ("USE dw; TRUNCATE orders", "SELECT * FROM orders"),
        ("TRUNCATE orders", "USE dw; SELECT * FROM orders"),
    ] {
        let site = Site::new("scan: [{files: '*.sql', dialect: hive, run: 'true'}]");
        site.file("writer.sql", writer).file("reader.sql", reader);
        assert_eq!(site.dry_run(&["-s", "+reader"]), "writer reader", "{writer} / {reader}");
    }
}

#[test]
fn tables_of_one_name_are_kept_apart_where_they_must_be_two() {
    let site = Site::new("scan: [{files: '*.sql', dialect: hive, run: 'true'}]");
    site.file("writer.sql", "USE dw; TRUNCATE orders").file("reader.sql", "USE raw; SELECT * FROM orders");
    assert_eq!(site.dry_run(&["-s", "+reader"]), "reader");
    site.file("writer.sql", "INSERT INTO orders SELECT * FROM stg.clean");
    site.file("reader.sql", "INSERT INTO stg.clean SELECT * FROM raw.orders");
    assert_eq!(site.dry_run(&[]), "reader writer");
}

#[test]
fn likely_slips_are_told() {
    let site = Site::new(
        "scan: [{files: '*.sql', run: 'true'}, {files: 'none/*'}]\nmodules: [{module: custmers, priority: 1}]",
    );
    site.file("customers.sql", "TRUNCATE dw.customers").file("b.sql", "SELECT * FROM customers");
    site.plan(&["check"]).ok().says(&[
        "b.sql:1: nothing writes `customers`; if it is `dw.customers`",
        "did you mean `customers`",
        "finds no file",
    ]);
    for (rule, words) in [
        ("files: '*.sql', dialect: hiv", "did you mean `hive`"),
        ("files: '*.sql', patterns: {produces: '('}", "no regular expression"),
        ("files: '*.sql', patterns: {reads: x}", "has no key `reads`"),
        ("files: '*.sql', module: same", "b.sql would be the module `same` too"),
        ("files: '{a}/{a}.sql'", "a name of its own"),
        ("files: '{name}.sql', module: '{{ nme }}'", "did you mean `name`"),
        ("files: '*.sql', params: gone.properties", "cannot read gone.properties"),
        ("dialect: hive", "`files` is missing"),
    ] {
        site.file("plan.yaml", &format!("scan: [{{{rule}}}]")).plan(&["check"]).exits(2).says(&[words]);
    }
    std::fs::write(site.path("b.sql"), b"SELECT 1;\n-- caf\xe9").unwrap();
    site.file("plan.yaml", "scan: [{files: '*.sql'}]").plan(&["check"]).exits(2).says(&["b.sql: line 2 is not UTF-8"]);
}

#[test]
fn a_name_in_a_script_is_right_or_is_a_guess() {
    let site = Site::new(
        r#"
        scan:
          - files: job
            params: params
            patterns: {produces: ['--hive-table (\S+)', 'saveAsTable\(([^)]+)\)'], sql: 'hive -e "([^"]*)"'}"#,
    );
    site.file("params", "DB=dw\nt=$DB.given\nquery: select * from s.colon\nquoted=\"select \\\"x\\\" from s.quoted\"");
    for (script, expected) in [
        ("OUT=$(sqoop --hive-table raw.b 2>&1)\nD=`hive -e \"select d from s.c\"`", json!([["s.c"], ["raw.b"], false])),
        (
            "(x --hive-table raw.a); x --hive-table raw.b>log # was --hive-table old",
            json!([[], ["raw.a", "raw.b"], false]),
        ),
        ("hive -e \"insert into $t $query; $quoted\"", json!([["s.colon", "s.quoted"], ["dw.given"], false])),
        ("val db = \"dw\"\ndf.saveAsTable(s\"$db.a\")", json!([[], ["dw.a"], false])),
        ("T=`echo $1 | tr A-Z a-z`\nx --hive-table raw.$T", json!([[], ["raw.${T}"], true])),
        ("x --hive-table raw.a_`date +%Y`", json!([[], ["raw.a_${a command}"], true])),
        ("export Z=raw T=orders\nx --hive-table $Z.$T", json!([[], ["${Z}.${T}"], true])),
        ("if x; then\nT=b\nelse\nT=c\nfi\nx --hive-table raw.$T", json!([[], ["raw.${T}"], true])),
        ("T=a\nfor T in b c; do x --hive-table raw.$T; done", json!([[], ["raw.${T}"], true])),
        ("T=a\nT=b; x --hive-table raw.$T", json!([[], ["raw.${T}"], true])),
        ("df.saveAsTable(db + \".a\")", json!([[], [], true])),
        ("T = \"dw.a\"\ndf.saveAsTable(T)", json!([[], [], true])),
    ] {
        assert_eq!(tables(site.file("job", script), "job"), expected, "{script}");
    }
}

#[test]
fn a_workflow_file_takes_its_tables_from_its_properties() {
    let site = Site::new(
        r#"
        scan:
          - files: "{name}/workflow.xml"
            module: "{{ name }}"
            params: "{{ name }}/job.properties"
            patterns:
              depends-on-data: '<arg>--table</arg>\s*<arg>([^<]+)</arg>'
              produces: '<arg>--hive-table</arg>\s*<arg>([^<]+)</arg>'
              sql: '(?s)<query>(.*?)</query>'"#,
    );
    let workflow = "<workflow-app>\n<action name='pull'><sqoop>\n<arg>--table</arg>\n<arg>ERP.Orders</arg>\n\
                    <!-- <arg>--hive-table</arg><arg>old</arg> -->\n<arg>--hive-table</arg><arg>${zone}.orders</arg>\n\
                    </sqoop></action>\n<action name='sum'><hive2>\n\
                    <query>INSERT INTO dw.sales\nSELECT * FROM dw.rates</query>\n</hive2></action>\n</workflow-app>";
    site.file("orders/workflow.xml", workflow).file("orders/job.properties", "zone=raw\n");
    assert_eq!(tables(&site, "orders"), json!([["dw.rates", "erp.orders"], ["dw.sales", "raw.orders"], false]));
}

#[test]
fn an_array_of_arrays_is_no_template() {
    let site = Site::new("scan: [{files: a.sql, dialect: postgres, run: 'cp {{ rendered }} out'}]");
    site.file("a.sql", "SELECT '{{1,2},{3,4}}', '{{5,6}}', '{{ module }}'").run().ok();
    assert_eq!(site.read("out"), "SELECT '{{1,2},{3,4}}', '{{5,6}}', 'a'");
}
