//! The serialization header, which tells a reader the columns of the rows and their types.

use std::collections::HashSet;

use crate::times::Times;
use crate::{Column, Error, Schema, Type, vint};

/// Refuses a schema that no table has, as its rows could not be read.
pub(crate) fn check(schema: &Schema) -> Result<(), Error> {
    if schema.partition_key.is_empty() {
        return Err(Error::Misuse("the schema has no partition key"));
    }
    if schema.clustering.is_empty() && !schema.statics.is_empty() {
        return Err(Error::Misuse("the schema has static columns, but no clustering columns"));
    }
    let mut names = HashSet::new();
    if !schema.statics.iter().chain(&schema.regulars).all(|column| names.insert(&column.name)) {
        return Err(Error::Misuse("the schema has a column twice"));
    }
    Ok(())
}

/// The columns, each with its position in `columns`, in the order in which a row stores them.
///
/// Columns of one cell come first. Within each kind the order is that of the names' bytes, but for a quirk: a name whose
/// first character is not ASCII comes before all whose first is. A reader sorts the columns itself, whatever order the
/// header gives, so any other order would put values into the wrong columns.
pub(crate) fn in_stored_order(columns: &[Column]) -> Vec<(usize, &Column)> {
    let mut ordered: Vec<_> = columns.iter().enumerate().collect();
    ordered.sort_by_key(|&(_, column)| {
        let starts_with_ascii = column.name.bytes().next().is_none_or(|first| first.is_ascii());
        (column.kind.is_multi_cell(), starts_with_ascii, column.name.as_bytes())
    });
    ordered
}

pub(crate) fn serialize(schema: &Schema, times: Times) -> Vec<u8> {
    let mut out = Vec::new();
    times.put_bases(&mut out);

    let key = match schema.partition_key.as_slice() {
        [only] => type_name(only, false),
        parts => class_of("CompositeType", parts.iter().map(|part| type_name(part, false))),
    };
    vint::put_bytes(&mut out, key.as_bytes());

    vint::put(&mut out, schema.clustering.len() as u64);
    for column in &schema.clustering {
        let ascending = type_name(&column.kind, false);
        let name = if column.descending { class_of("ReversedType", [ascending]) } else { ascending };
        vint::put_bytes(&mut out, name.as_bytes());
    }

    for columns in [&schema.statics, &schema.regulars] {
        vint::put(&mut out, columns.len() as u64);
        for (_, column) in in_stored_order(columns) {
            vint::put_bytes(&mut out, column.name.as_bytes());
            vint::put_bytes(&mut out, type_name(&column.kind, false).as_bytes());
        }
    }
    out
}

/// The Java class of a type, with its parameters. Only the outermost of nested frozen types says that it is frozen.
fn type_name(kind: &Type, inside_frozen: bool) -> String {
    let is_frozen = kind.frozen() == Some(true);
    let inner = |inner: &Type| type_name(inner, inside_frozen || is_frozen);
    let name = match kind {
        Type::Ascii => class("AsciiType"),
        Type::BigInt => class("LongType"),
        Type::Blob => class("BytesType"),
        Type::Boolean => class("BooleanType"),
        Type::Date => class("SimpleDateType"),
        Type::Decimal => class("DecimalType"),
        Type::Double => class("DoubleType"),
        Type::Duration => class("DurationType"),
        Type::Float => class("FloatType"),
        Type::Inet => class("InetAddressType"),
        Type::Int => class("Int32Type"),
        Type::SmallInt => class("ShortType"),
        Type::Text => class("UTF8Type"),
        Type::Time => class("TimeType"),
        Type::Timestamp => class("TimestampType"),
        Type::TimeUuid => class("TimeUUIDType"),
        Type::TinyInt => class("ByteType"),
        Type::Uuid => class("UUIDType"),
        Type::VarInt => class("IntegerType"),
        Type::List { element, .. } => class_of("ListType", [inner(element)]),
        Type::Set { element, .. } => class_of("SetType", [inner(element)]),
        Type::Map { key, value, .. } => class_of("MapType", [inner(key), inner(value)]),
        // A tuple is always frozen, and never says so.
        Type::Tuple(parts) => class_of("TupleType", parts.iter().map(|part| type_name(part, true))),
        Type::Udt { keyspace, name, fields, .. } => {
            let fields = fields.iter().map(|(field, kind)| format!("{}:{}", hex::encode(field), inner(kind)));
            class_of("UserType", [keyspace.clone(), hex::encode(name)].into_iter().chain(fields))
        }
        Type::Vector { element, dimensions } => class_of("VectorType", [format!("{} , {dimensions}", inner(element))]),
    };
    if is_frozen && !inside_frozen { class_of("FrozenType", [name]) } else { name }
}

fn class(name: &str) -> String {
    format!("org.apache.cassandra.db.marshal.{name}")
}

fn class_of(name: &str, parameters: impl IntoIterator<Item = String>) -> String {
    format!("{}({})", class(name), Vec::from_iter(parameters).join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(element: Type, frozen: bool) -> Type {
        Type::List { element: Box::new(element), frozen }
    }

    #[test]
    fn only_the_outermost_frozen_type_says_so() {
        let user_type = |frozen| {
            let fields = vec![("é".to_owned(), list(Type::Int, true))];
            Type::Udt { keyspace: "shop".to_owned(), name: "a b".to_owned(), fields, frozen }
        };
        for (kind, expected) in [
            (user_type(true), "FrozenType(UserType(shop,612062,c3a9:ListType(Int32Type)))"),
            (user_type(false), "UserType(shop,612062,c3a9:FrozenType(ListType(Int32Type)))"),
            (list(list(list(Type::Text, true), true), false), "ListType(FrozenType(ListType(ListType(UTF8Type))))"),
            (Type::Tuple(vec![Type::Date, list(Type::Blob, true)]), "TupleType(SimpleDateType,ListType(BytesType))"),
            (Type::Vector { element: Box::new(Type::Float), dimensions: 3 }, "VectorType(FloatType , 3)"),
        ] {
            assert_eq!(type_name(&kind, false).replace(&class(""), ""), expected);
        }
    }

    #[test]
    fn columns_of_one_cell_come_first_and_so_do_names_that_start_beyond_ascii() {
        let column = |name: &str, kind| Column { name: name.to_owned(), kind };
        let mut columns = vec![column("a_list", list(Type::Int, false)), column("frozen", list(Type::Int, true))];
        columns.extend(["zé", "名", "za", "été", "Z", "z"].map(|name| column(name, Type::Int)));
        let names: Vec<_> = in_stored_order(&columns).iter().map(|(_, column)| column.name.as_str()).collect();
        assert_eq!(names, ["été", "名", "Z", "frozen", "z", "za", "zé", "a_list"]);
    }
}
