//! What a message has beside its value, and how it travels.

use testkit::*;

#[test]
fn fields_come_from_the_key_the_headers_and_the_timestamp() {
    let t = Table::new("id int PRIMARY KEY, v text, origin text");
    t.configure(
        "[stream]
        modified = { field = '$timestamp' }
        delete-when = { field = '$header.op', equals = 'delete' }
        columns = { id = '$key', origin = '$header.app.name' }",
    );
    let message = |id: &str, date| Message::json(&json!({"v": "x"})).key(id).stamped(date);
    t.topic.send([
        message("1", T2).header("app.name", "shop"),
        message("2", T1),
        message("2", T2).header("op", "delete"),
        Message::json(&json!({"v": "keyless"})),
    ]);
    t.consume().counts(json!({"written": 2, "deleted": 1, "rejected": 1}));
    assert_eq!(t.rows(), [json!({"id": 1, "v": "x", "origin": "shop"})]);
    assert_eq!(t.value("WRITETIME(v)", 1), micros(T2) + 1);
    assert!(t.dead_letters.read()[0].headers["lastword.reason"].contains("`$key`: it is missing"));
}

#[test]
fn every_compression_codec_is_read() {
    let t = Table::new(ID_AND_V);
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
    // A producer sends plainly what does not shrink.
    let rows: Vec<Value> = (0..).zip(codecs).map(|(id, codec)| json!({"id": id, "v": codec.repeat(500)})).collect();
    for (mut row, codec) in rows.iter().cloned().zip(codecs) {
        row["at"] = T1.into();
        t.topic.compressing(codec).send([Message::json(&row)]);
    }
    t.consume().counts(json!({"written": 5}));
    assert_eq!(t.rows(), rows);
}
