//! A claim, and its stored form: one entry of the map in a key's row of the table of claims. No I/O.
//!
//! The entry's key is the `stamp`, the `version` and the `digest`. Its value is the format's number, `made`, `terms`,
//! `expires` or 0, and then each place as its follower's id, a length and the key's cells. Numbers are big-endian.

use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cell, Cells, CqlType, Record, StoredRow, Version, value};

const FORMAT: u8 = 1;

/// A row's key in one follower.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Place {
    /// The follower's id.
    pub follower: u32,
    pub key: Cells,
}

/// What tells a claim from the others of its key.
pub type ClaimId = (Version, Version, u64);

/// Says where one record's rows are, or may be.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    /// The record's version. The claim with the highest wins.
    pub version: Version,
    /// The write time of its rows, and its own. That is the version, unless it had to beat a damaged row.
    pub stamp: Version,
    /// A hash of its rows and of `terms`.
    pub digest: u64,
    /// A hash of the followers' settings.
    pub terms: u64,
    /// By its writer's clock.
    pub made: i64,
    /// When its rows expire.
    pub expires: Option<i64>,
    pub places: Vec<Place>,
}

impl Claim {
    pub fn id(&self) -> ClaimId {
        (self.stamp, self.version, self.digest)
    }

    /// Whether both are for the same record.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        (self.version, self.digest) == (other.version, other.digest)
    }

    /// The record that adds it to the claims at `key`, until `expires`.
    pub fn to_record(&self, key: &Cells, expires: Option<i64>) -> Record {
        let name = [self.stamp.micros(), self.version.micros(), self.digest.cast_signed()].map(i64::to_be_bytes);
        let mut body = vec![FORMAT];
        body.extend(
            [self.made, self.terms.cast_signed(), self.expires.unwrap_or(0)].map(i64::to_be_bytes).as_flattened(),
        );
        for Place { follower, key } in &self.places {
            body.extend([*follower, key.as_bytes().len() as u32].map(u32::to_be_bytes).as_flattened());
            body.extend(key.as_bytes());
        }
        Record { expires, ..entry(key, name.as_flattened(), &body, self.stamp) }
    }

    pub fn all_in(row: Option<&StoredRow>) -> Result<Vec<Self>> {
        let unknown = || {
            let remedy =
                "use the release of lastword that wrote it, or truncate the table of claims and rebuild the followers";
            Error::new(Code::StoredFormat, format!("a claim is damaged, or has a format other than {FORMAT}; {remedy}"))
        };
        entries(row).into_iter().map(|(name, body)| Self::parse(&name, &body).ok_or_else(unknown)).collect()
    }

    fn parse(mut name: &[u8], body: &[u8]) -> Option<Self> {
        let mut body = body.strip_prefix(&[FORMAT])?;
        let number = |bytes: &mut &[u8]| take(bytes).map(i64::from_be_bytes);
        let mut claim = Self {
            stamp: Version::from_micros(number(&mut name)?),
            version: Version::from_micros(number(&mut name)?),
            digest: number(&mut name)?.cast_unsigned(),
            made: number(&mut body)?,
            terms: number(&mut body)?.cast_unsigned(),
            expires: Some(number(&mut body)?).filter(|time| *time != 0),
            places: Vec::new(),
        };
        while !body.is_empty() {
            let (follower, length) = (u32::from_be_bytes(take(&mut body)?), u32::from_be_bytes(take(&mut body)?));
            claim.places.push(Place { follower, key: Cells::from_bytes(body.split_off(..length as usize)?.to_vec()) });
        }
        Some(claim)
    }
}

/// The claim that wins.
pub fn highest(claims: &[Claim]) -> Option<&Claim> {
    claims.iter().max_by_key(|claim| (claim.version, claim.stamp))
}

/// The lowest write time that beats all these claims.
pub fn above(claims: &[Claim]) -> Version {
    claims.iter().map(|claim| claim.stamp.next()).max().unwrap_or(Version::MIN)
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// The record that adds one entry to the map at `key`.
pub fn entry(key: &Cells, name: &[u8], body: &[u8], written: Version) -> Record {
    let mut map = Cells::from_bytes(1_i32.to_be_bytes().to_vec());
    map.push(Cell::Value(name));
    map.push(Cell::Value(body));
    let mut cells = key.clone();
    cells.push(Cell::Value(map.as_bytes()));
    Record { version: written, ..Record::of_key(cells, false) }
}

/// The names and bodies in a stored row's map.
pub fn entries(row: Option<&StoredRow>) -> Vec<(Vec<u8>, Vec<u8>)> {
    let map = CqlType::Map { key: CqlType::Blob.into(), value: CqlType::Blob.into(), frozen: false };
    let parts = row.and_then(|row| value::parts(row.cells.first()?.value.as_ref()?, &map)).unwrap_or_default();
    parts.chunks_exact(2).filter_map(|pair| Some((pair[0]?.to_vec(), pair[1]?.to_vec()))).collect()
}

#[cfg(test)]
mod tests {
    use lastword_core::model::StoredCell;

    use super::*;

    #[test]
    fn a_claim_keeps_its_stored_form() {
        let place = Place { follower: 7, key: [Cell::Value(b"k")].into_iter().collect() };
        let (version, stamp) = (Version::from_micros(1), Version::from_micros(2));
        let claim = Claim { version, stamp, digest: 3, terms: 4, made: 5, expires: Some(6), places: vec![place] };
        let map = claim.to_record(&Cells::default(), None).cells.iter().next().unwrap().value().unwrap().to_vec();
        let shown: String = map.iter().map(|byte| format!("{byte:02x}")).collect();
        let expected = "00000001 00000018 0000000000000002 0000000000000001 0000000000000003 \
                        00000026 01 0000000000000005 0000000000000004 0000000000000006 00000007 00000005 000000016b";
        assert_eq!(shown, expected.replace(' ', ""));
        let row =
            StoredRow { cells: vec![StoredCell { value: Some(map), ..StoredCell::default() }], ..StoredRow::default() };
        assert_eq!(Claim::all_in(Some(&row)), Ok(vec![claim]));
    }
}
