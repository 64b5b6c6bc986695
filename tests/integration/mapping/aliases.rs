//! A field that is being renamed.

use super::*;

#[test]
fn the_first_name_that_a_record_has_counts() {
    let t = Table::new("id int PRIMARY KEY, phone text");
    t.configure("columns.phone.field = ['mobile', 'phone']");
    for (id, via) in Via::ALL {
        t.deliver(via, &[json!({"id": id, "phone": "old", "at": T1})]);
        assert_eq!(t.value("phone", id), "old", "{via:?}");
        t.deliver(via, &[json!({"id": id, "phone": "old", "Mobile": "new", "at": T2})]);
        assert_eq!(t.value("phone", id), "new", "{via:?}");
        t.deliver(via, &[json!({"id": id, "mobile": null, "phone": "old", "at": T3})]);
        assert_eq!(t.value("phone", id), Value::Null, "{via:?}");
    }
}

#[test]
fn the_date_field_and_the_key_are_renamed_under_one_contract() {
    let t = Table::new(ID_AND_V);
    t.load("a.csv", format!("id,v,at\n1,a,{T1}\n"));
    t.configure("modified.field = ['changed', 'at']\ncolumns.id = ['number', 'id']");
    t.load("b.csv", format!("number,v,changed\n1,b,{T2}\n"));
    t.load("a.csv", format!("id,v,at\n1,a,{T1}\n")).counts(json!({"stale": 1}));
    t.configure("modified.field = 'changed'");
    t.load("c.csv", format!("number,v,changed\n1,c,{T3}\n"));
    assert_eq!(t.value("v", 1), "c");
    t.configure("modified.field = 'created'");
    t.try_load("d.csv", format!("number,v,created\n1,d,{T3}\n"), &[]).exits(2).says(&["contract"]);
}
