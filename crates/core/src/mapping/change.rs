//! What a format knows of a record beside its fields.

/// What a message says about its record, apart from the fields.
#[derive(Debug, Clone, Copy, Default)]
pub struct Change<'a> {
    pub delete: bool,
    /// The date of a delete, and of any record where no field is named for that; or why there is none.
    pub date: Option<Result<i64, &'static str>>,
    /// The slots that hold a stand-in for a value that has not changed.
    pub withheld: &'a [usize],
    /// The message's Kafka timestamp, which settles a local time that occurs twice.
    pub published: Option<i64>,
}
