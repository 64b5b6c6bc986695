//! Avro messages, whose schemas are in a registry.

use std::time::Duration;

use apache_avro::types::Value as Avro;

use testkit::*;

fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields: Vec<Value> = fields.iter().map(|(name, ty)| json!({"name": name, "type": ty})).collect();
    json!({"type": "record", "name": name, "fields": fields})
}

fn values<const N: usize>(fields: [(&str, Avro); N]) -> Avro {
    Avro::Record(fields.map(|(name, value)| (name.to_owned(), value)).into())
}

fn instant() -> Value {
    json!({"type": "long", "logicalType": "timestamp-micros"})
}

fn simple_schema() -> Value {
    record("Row", &[("id", json!("int")), ("v", json!("string")), ("at", instant())])
}

fn simple(schema: u32, id: i32, v: &str) -> Message {
    let row = values([("id", id.into()), ("v", v.into()), ("at", Avro::TimestampMicros(micros(T1)))]);
    Message::new(Registry::frame(schema, &simple_schema(), row))
}

fn avro_table(columns: &str) -> (Table, Registry) {
    let (t, registry) = (Table::new(columns), Registry::start());
    t.sandbox.configure(&format!("kafka.registry = 'http://{}'", registry.address));
    t.configure("stream.format = 'avro'");
    (t, registry)
}

#[test]
fn schemas_evolve_and_refer_to_others_and_bad_messages_are_dead_letters() {
    let (t, registry) = avro_table("id int PRIMARY KEY, v text, price decimal, city text");
    t.configure("stream.columns.city = 'home.city.name'");
    let first = registry.register("t-value", &simple_schema(), &[]);
    let city = record("geo.City", &[("name", json!("string"))]);
    let home = |city: Value| record("geo.Home", &[("city", city)]);
    let price = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    let row =
        |home| record("Row", &[("at", instant()), ("id", json!("long")), ("price", price.clone()), ("home", home)]);
    let city_id = registry.register("geo/city", &city, &[]);
    let home_id = registry.register("geo/home", &home(json!("City")), &[city_id]);
    let second = registry.register("t-value", &row(json!(["null", "geo.Home"])), &[home_id, city_id]);
    let evolved = values([
        ("at", Avro::TimestampMicros(micros(T2))),
        ("id", 1_i64.into()),
        ("price", Avro::Decimal(apache_avro::Decimal::new(vec![0xfb, 0x2e]).unwrap())),
        ("home", values([("city", values([("name", "Oz".into())]))])),
    ]);
    let altered = |change: fn(&mut Vec<u8>)| {
        let mut message = simple(first, 9, "bad");
        change(message.value.as_mut().unwrap());
        message
    };
    t.topic.send([
        simple(first, 1, "one"),
        altered(|bytes| bytes[0] = 1),
        simple(77, 9, "bad"),
        altered(|bytes| bytes.truncate(8)),
        altered(|bytes| bytes.push(0)),
        Message::new(Registry::frame(second, &row(json!(["null", home(city)])), evolved)),
        simple(first, 2, "two"),
    ]);
    t.consume().counts(json!({"written": 3, "rejected": 4}));
    assert_eq!(t.row(1), json!({"id": 1, "v": "one", "price": -12.34, "city": "Oz"}));
    assert_eq!((t.rows().len(), t.committed()), (2, vec![7]));
    let letters = t.dead_letters.read();
    for (letter, cause) in
        itertools::zip_eq(letters, ["zero byte", "no schema 77", "not Avro of schema 1", "left over"])
    {
        assert!(letter.headers["lastword.reason"].contains(cause), "{:?}", letter.headers);
    }
    let asked = registry.requests();
    assert_eq!(asked.len(), 6, "two ids and two references once, and the missing id twice: {asked:?}");
}

#[test]
fn a_schemas_id_may_be_in_a_header() {
    let (t, registry) = avro_table(ID_AND_V);
    t.sandbox.configure(&format!("kafka.registry = 'http://{}/apis/ccompat/v7'", registry.address));
    t.configure("stream = { on-null = 'delete', max-rejects = '100%' }");
    let key = record("Key", &[("id", json!("int"))]);
    assert_eq!([registry.register("v", &simple_schema(), &[]), registry.register("k", &key, &[])], [1, 2]);
    let bare = |id, header, schema: &str| Message::new(&simple(1, id, "x").value.unwrap()[5..]).header(header, schema);
    let guid = |id: &str| format!("\x01{}", id.repeat(16));
    t.topic.send([
        bare(1, "__value_schema_id", &guid("\x01")),
        bare(2, "__value_schema_id", "\0\0\0\0\x01"),
        bare(3, "apicurio.value.contentId", "\0\0\0\x01"),
        bare(4, "apicurio.value.globalId", "\0\0\0\0\0\0\0\x65"),
        bare(5, "__value_schema_id", &guid("\x01")),
        Message::null().key([10]).header("__key_schema_id", &guid("\x02")),
        bare(6, "__value_schema_id", &guid("\x09")),
        bare(7, "apicurio.value.globalId", "\0\0\0\0\0\0\0\x01"),
        bare(8, "__value_schema_id", "1"),
    ]);
    t.consume().counts(json!({"written": 5, "deleted": 1, "rejected": 3}));
    assert_eq!(t.rows(), [1, 2, 3, 4].map(|id| json!({"id": id, "v": "x"})));
    // A replay needs the header too.
    assert_eq!(t.dead_letters.read()[0].headers["__value_schema_id"], guid("\x09"));
}

#[test]
fn a_replica_that_lags_gets_a_second_chance() {
    let (t, registry) = avro_table(ID_AND_V);
    t.topic.send([simple(registry.register("t-value", &simple_schema(), &[]), 1, "x")]);
    registry.lag_once();
    t.consume().counts(json!({"written": 1, "rejected": 0}));
}

#[test]
fn an_id_that_no_registry_can_have_is_a_dead_letter() {
    let (t, registry) = avro_table(ID_AND_V);
    let schema = registry.register("t-value", &simple_schema(), &[]);
    t.topic.send([simple(1 << 31, 1, "a"), simple(schema, 2, "b")]);
    t.consume().counts(json!({"rejected": 1, "written": 1}));
}

#[test]
fn a_value_that_nests_without_end_is_a_dead_letter() {
    let (t, registry) = avro_table(ID_AND_V);
    let id = registry.register("t-value", &record("Link", &[("next", json!(["null", "Link"]))]), &[]);
    t.topic.send([Message::new([&[0][..], &id.to_be_bytes(), &[2; 100_000], &[0]].concat())]);
    t.consume().counts(json!({"rejected": 1}));
    assert!(t.dead_letters.read()[0].headers["lastword.reason"].contains("nested past the limit"));
}

#[test]
fn an_outage_is_waited_out_within_the_group_and_keeps_the_order_of_ties() {
    let (t, registry) = avro_table(ID_AND_V);
    t.sandbox.configure("kafka.properties.'max.poll.interval.ms' = '3000'");
    let [first, second] = ["a", "b"].map(|subject| registry.register(subject, &simple_schema(), &[]));
    let consumer = t.consumer().args(&["--listen", "127.0.0.1:0"]).spawn();
    t.topic.send([simple(first, 1, "z")]);
    eventually("the first message is committed", || t.committed() == [1]);

    registry.set_down(true);
    t.topic.send([simple(second, 1, "y"), simple(first, 1, "a"), simple(first, 2, "x")]);
    eventually("the stall shows", || consumer.get("/readyz").1.contains("schema registry"));
    std::thread::sleep(Duration::from_secs(5));
    assert_eq!((t.committed(), t.value("v", 1), t.topic.members(&t.group())), (vec![1], json!("z"), 1));

    registry.set_down(false);
    eventually("the rest is committed", || t.committed() == [4]);
    assert_eq!((t.value("v", 1), t.value("WRITETIME(v)", 1)), (json!("a"), json!(micros(T1) + 3)));
    assert_eq!(consumer.get("/readyz").0, 200);
    let run = consumer.terminate().ok().counts(json!({"written": 4, "rejected": 0}));
    assert_eq!(run.stderr.matches("reading partitions").count(), 1, "{run}");

    // After a restart it is the tie window that needs the registry, whose port is now closed.
    drop(registry);
    t.topic.send([simple(first, 1, "later")]);
    let consumer = t.consumer().spawn();
    eventually("it waits", || consumer.stderr().contains("cannot reach the schema registry"));
    consumer.terminate().ok().counts(json!({"read": 0}));
    t.sandbox.lastword(&["check"]).exits(1).prints(&["registry: cannot reach"]);
    assert_eq!((t.committed(), t.dead_letters.read().len()), (vec![4], 0));
}

#[test]
fn a_refused_login_or_a_wrong_address_stops_the_table_and_no_password_is_shown() {
    let (t, registry) = avro_table(ID_AND_V);
    let address = &registry.address;
    registry.require_login("ada", "s3cret/@");
    t.topic.send([simple(registry.register("t-value", &simple_schema(), &[]), 1, "x")]);
    let discreet = |run: Outcome| {
        assert!(!format!("{}{}", run.stdout, run.stderr).contains("s3cret"), "{run}");
        run
    };
    for (url, cause, code) in [
        (format!("http://ada:s3cret@{address}"), "refuses the login", "[kafka-refuses]"),
        (format!("http://ada:s3cret%2F%40@{address}/elsewhere"), "not as a registry does", "[kafka-refuses]"),
        (format!("http://{address}/s3cret@{address}"), "percent-encode", "[config]"),
    ] {
        t.sandbox.configure(&format!("kafka.registry = '{url}'"));
        discreet(t.consumer().args(&["--until-caught-up"]).run()).exits(2).says(&[cause, code]);
        discreet(t.sandbox.lastword(&["check"])).exits(1).prints(&[cause]);
    }
    assert_eq!((t.committed(), t.dead_letters.read().len()), (vec![0], 0));

    t.sandbox.configure(&format!("kafka.registry = 'http://ada:s3cret%2F%40@{address}'"));
    discreet(t.sandbox.lastword(&["check"])).ok().prints(&["registry: it answers", "messages fit"]);

    t.sandbox.configure(&format!(
        "kafka = {{ registry = 'http://{address}', registry-username = 'ada', registry-password-env = 'REGISTRY_KEY' }}"
    ));
    t.sandbox.lastword(&["check"]).exits(1).prints(&["`registry-password-env`"]);
    t.sandbox.program("lastword").args(&["check"]).env("REGISTRY_KEY", "s3cret/@").run().ok();

    t.sandbox.file("key", "s3cret/@\r\n");
    t.sandbox.configure("kafka = { registry-password-env = {}, registry-password-file = 'key' }");
    discreet(t.consume()).counts(json!({"written": 1}));
}

#[test]
fn a_field_that_a_schema_lacks_is_kept_and_a_null_clears() {
    let (t, registry) = avro_table("id int PRIMARY KEY, a int, b int");
    let send = |date: &str, cells: &[(&str, Option<i32>)]| {
        let mut fields = vec![("id", json!("int")), ("at", instant())];
        fields.extend(cells.iter().map(|(name, _)| (*name, json!(["null", "int"]))));
        let mut row = vec![("id".to_owned(), 1.into()), ("at".to_owned(), Avro::TimestampMicros(micros(date)))];
        row.extend(cells.iter().map(|(name, cell)| (name.to_string(), cell.map_or(Avro::Null, Avro::Int))));
        let schema = record("Row", &fields);
        let id = registry.register("t-value", &schema, &[]);
        t.topic.send([Message::new(Registry::frame(id, &schema, Avro::Record(row)))]);
    };
    send(T1, &[("a", Some(1)), ("b", Some(2))]);
    send(T2, &[("a", Some(5))]);
    t.consume();
    assert_eq!(t.row(1), json!({"id": 1, "a": 5, "b": 2}));
    send(T3, &[("b", None)]);
    t.consume();
    assert_eq!(t.row(1), json!({"id": 1, "a": 5, "b": null}));
}

#[test]
fn verify_finds_a_later_delete_in_avro_and_does_not_judge_without_the_registry() {
    let (t, registry) = avro_table(ID_AND_V);
    t.configure("stream.delete-when = { field = 'v', equals = 'gone' }");
    t.load("night.csv", format!("id,v,at\n1,kept,{T1}\n2,old,{T1}\n"));
    let row = values([("id", 2.into()), ("v", "gone".into()), ("at", Avro::TimestampMicros(micros(T3)))]);
    let id = registry.register("t-value", &simple_schema(), &[]);
    t.topic.send([Message::new(Registry::frame(id, &simple_schema(), row))]);
    t.consume().counts(json!({"deleted": 1}));
    let verify = || t.verifier("night.csv", T2).args(&["--json"]).run();
    verify().ok().reports(json!({"equal": 1, "newer": 1, "missing": 0}));
    registry.set_down(true);
    verify().exits(4).says(&["schema registry"]);
}

#[test]
fn debezium_comes_as_avro_too() {
    let (t, registry) =
        avro_table("id int PRIMARY KEY, born date, seen timestamp, ratio decimal, photo blob, tenant text");
    t.configure(
        "modified = {}\ntimezone = 'Europe/Paris'\nstream = { format = 'debezium', columns.tenant = '$key.tenant' }",
    );
    let named =
        |ty: &str, name: &str| json!(["null", {"type": ty, "connect.name": format!("io.debezium.time.{name}")}]);
    let mut ratio =
        record("io.debezium.data.VariableScaleDecimal", &[("scale", json!("int")), ("value", json!("bytes"))]);
    ratio["connect.name"] = ratio["name"].clone();
    let columns = [
        ("id", json!("int")),
        ("born", named("int", "Date")),
        ("seen", named("long", "MicroTimestamp")),
        ("ratio", ratio),
        ("photo", json!("bytes")),
    ];
    let envelope = record(
        "shop.customer.Envelope",
        &[
            ("before", json!(["null", record("Value", &columns)])),
            ("after", json!(["null", "Value"])),
            ("source", record("io.debezium.Source", &[("ts_ms", json!("long"))])),
            ("op", json!("string")),
        ],
    );
    let key = record("shop.customer.Key", &[("id", json!("int")), ("tenant", json!("string"))]);
    let (key_id, value_id) = (registry.register("t-key", &key, &[]), registry.register("t-value", &envelope, &[]));
    let event = |op: &str, id: i32, photo: &[u8], date: &str| {
        let row = values([
            ("id", id.into()),
            ("born", 19783.into()),
            ("seen", 1_709_290_800_000_000_i64.into()),
            ("ratio", values([("scale", 2.into()), ("value", Avro::Bytes(vec![0x04, 0xd2]))])),
            ("photo", Avro::Bytes(photo.into())),
        ]);
        let (before, after) = if op == "d" { (row, Avro::Null) } else { (Avro::Null, row) };
        let source = values([("ts_ms", (micros(date) / 1000).into())]);
        let value = values([("before", before), ("after", after), ("source", source), ("op", op.into())]);
        let key = Registry::frame(key_id, &key, values([("id", id.into()), ("tenant", "eu".into())]));
        Message::new(Registry::frame(value_id, &envelope, value)).key(key)
    };
    t.topic.send([
        event("c", 1, b"\xff", T1),
        event("u", 1, b"__debezium_unavailable_value", T2),
        event("c", 2, b"", T1),
        event("d", 2, b"", T2),
        Message::null(),
    ]);
    t.consume().counts(json!({"written": 3, "deleted": 1, "skipped": 1}));
    let seen = "2024-03-01 10:00:00.000Z";
    let expected =
        json!({"id": 1, "born": "2024-03-01", "seen": seen, "ratio": 12.34, "photo": "0xff", "tenant": "eu"});
    assert_eq!(t.rows(), [expected]);
    assert_eq!(t.value("WRITETIME(born)", 1), micros(T2) + 1);
}
