//! Wire bytes, as any client may have stored them. The input is a type, two lengths, and the bytes of three values.

use itertools::Itertools;

use super::types::TYPES;
use super::value::example;
use super::{choose, seed};
use lastword_core::model::value::{encode, order, same, to_json};
use lastword_core::model::{CqlType, Datum, ValueOptions};

pub fn seeds() -> Vec<Vec<u8>> {
    let values = TYPES.iter().map(|(ty, text)| example(text, ty)).enumerate();
    values.map(|(ty, bytes)| seed(&[ty, bytes.len(), bytes.len()], bytes.repeat(3))).collect()
}

pub fn check(mut input: &[u8]) {
    let (ty, _) = choose(&mut input, &TYPES);
    let [a, b, rest @ ..] = input else { return };
    let Some((a, rest)) = rest.split_at_checked(usize::from(*a)) else { return };
    let Some((b, c)) = rest.split_at_checked(usize::from(*b)) else { return };

    // A merge with a scan goes wrong unless the order is total.
    let mut values = [a, b, c];
    values.sort_by(|a, b| order(a, b, ty));
    for (a, b) in [(0, 1), (1, 2), (0, 2)].map(|(a, b)| (values[a], values[b])) {
        assert!(order(a, b, ty).is_le() && order(b, a, ty) == order(a, b, ty).reverse(), "{a:?}, {b:?} as {ty}");
    }
    let tied = values.iter().tuple_windows().all(|(a, b)| same(Some(a), Some(b), ty));
    assert_eq!(same(Some(values[0]), Some(values[2]), ty), tied, "{values:?} as {ty}");

    // Any value that loads again is the same one, unless loading sorts it or shortens an address.
    let (Ok(json), mut again) = (to_json(a, ty), Vec::new()) else { return };
    let loads = encode(&Datum::from_json(&json).unwrap(), ty, &ValueOptions::default(), &mut again) == Ok(true);
    let keeps_form = !matches!(ty, CqlType::Set { .. } | CqlType::Map { .. } | CqlType::Inet);
    if loads && keeps_form && !json.get().contains("\"\"") {
        assert_eq!(to_json(&again, ty).unwrap().get(), json.get());
        // Durations are compared byte for byte, and a count may take more bytes than it needs.
        assert!(same(Some(a), Some(&again), ty) || *ty == CqlType::Duration, "{a:?} as {ty} is printed as {json}");
    }
}
