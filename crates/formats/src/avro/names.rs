//! Writers in use, such as fastavro, let through names that the specification forbids: `my-shop.person`, `Full Name`.
//! A name changes nothing in how a value is decoded, so all are taken.

use std::sync::Once;

use apache_avro::AvroResult;
use apache_avro::validator::*;

struct AnyName;

/// Call this before parsing a schema.
pub fn allow_any() {
    static SET: Once = Once::new();
    // Each fails only if the program has chosen its own rule already.
    SET.call_once(|| {
        let _ = set_schema_name_validator(Box::new(AnyName));
        let _ = set_schema_namespace_validator(Box::new(AnyName));
        let _ = set_record_field_name_validator(Box::new(AnyName));
        let _ = set_enum_symbol_name_validator(Box::new(AnyName));
    });
}

impl SchemaNameValidator for AnyName {
    /// Where the name starts, after its namespace.
    fn validate(&self, name: &str) -> AvroResult<usize> {
        Ok(name.rfind('.').map_or(0, |dot| dot + 1))
    }
}

impl SchemaNamespaceValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl RecordFieldNameValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl EnumSymbolNameValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}
