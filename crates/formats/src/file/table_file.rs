//! What the log of a table in a lake says of one of its Parquet files.
//!
//! Such a file cannot be read by itself. Its columns may have other names and narrower types than the table's, some of
//! its rows may be deleted, and the values of its partition are only in the log.

/// One file of one version of a table.
pub struct TableFile<'a> {
    /// Tells this version from all others, of any table.
    pub version: &'a str,
    pub columns: &'a [TableColumn],
    /// By the names in [`StoredAs::Partition`]. A null is empty, or left out.
    pub partition_values: &'a [(String, String)],
    /// How many rows it has, with the deleted ones, if the log says.
    pub rows: Option<u64>,
    /// The numbers of its deleted rows, counted from 0, in rising order.
    pub deleted: Box<dyn Iterator<Item = u64>>,
}

/// A column of the table, or a field of one of its structs.
#[derive(Debug, Clone)]
pub struct TableColumn {
    pub name: String,
    pub stored_as: StoredAs,
    pub ty: TableType,
}

/// Where a column's values are found.
#[derive(Debug, Clone)]
pub enum StoredAs {
    /// In the file, under this name.
    Name(String),
    /// In the file, under this Parquet field id.
    Id(i64),
    /// Among the values of the partition, under this name.
    Partition(String),
}

#[derive(Debug, Clone)]
pub enum TableType {
    /// Every value is null.
    Void,
    Boolean,
    Integer,
    Float,
    Double,
    Decimal {
        scale: i8,
    },
    Text,
    Bytes,
    Date,
    Instant,
    /// A time with no zone.
    LocalTime,
    List(Box<TableType>),
    Map(Box<TableType>, Box<TableType>),
    Struct(Vec<TableColumn>),
    /// The name of a type that gets the table refused if it is mapped to something.
    Unreadable(&'static str),
}
