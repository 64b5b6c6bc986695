use std::cmp::Ordering;

use chrono_tz::Tz;
use itertools::Itertools;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::samples::{SCALARS, any_type, json_of, list, map};
use super::{encoded, from_json};
use crate::model::value::{cell_count, from_stored_json, order, same, to_json, wire};
use crate::model::{CqlType, Datum, Encoding, TimeFormat, Unit, ValueOptions};

/// A type and `count` of its values. Maps that repeat a key are left out.
fn values(count: usize) -> impl Strategy<Value = (CqlType, Vec<Vec<u8>>)> {
    prop_oneof![select(SCALARS.to_vec()), any_type()].prop_flat_map(move |ty| {
        let value = (json_of(&ty), Just(ty.clone()));
        let value = value.prop_filter_map("a repeated key", |(json, ty)| match from_json(&json, &ty) {
            Err(fault) if fault.contains("given twice") => None,
            other => Some(other.unwrap().unwrap()),
        });
        (Just(ty), vec(value, count))
    })
}

fn any_options() -> impl Strategy<Value = ValueOptions> {
    let unit = option::of(select(vec![Unit::Day, Unit::S, Unit::Ms, Unit::Us, Unit::Ns]));
    let format = option::weighted(0.2, select(vec!["%s", "%Y-%m-%d %H:%M:%S.%f %Z", "%Y%m%d", "%H:%M", "%"]));
    let timezone = option::of(select(vec![Tz::Pacific__Apia, Tz::America__Havana]));
    let encoding = option::of(select(vec![Encoding::Base64, Encoding::Hex]));
    (unit, format, timezone, option::of(any::<i32>()), encoding).prop_map(
        |(unit, format, timezone, scale, encoding)| {
            let time =
                TimeFormat { unit, format: format.map(Into::into), timezone, zoneless: false, pivot: Some(1970) };
            ValueOptions { time, scale, encoding, ..ValueOptions::default() }
        },
    )
}

fn hostile_text() -> impl Strategy<Value = String> {
    prop_oneof![
        ".{0,12}",
        "[-+]?[0-9]{0,45}\\.?[0-9]{0,45}(e-?[0-9]{0,11})?",
        "(\\+262142-12-31|-262143-01-01|[0-9]{4}-1-1)([T ](00|23):[05][09](:60)?(\\.[0-9é]{0,12})? ?([-+]23:?59|é)?)?",
        "-?P?(T?[0-9.]{0,40}(y|mo|d|h|m|s|µs|é|:|-)){0,6}",
        "(\\[|\\]|\\{|\\}|,|:|1|null|\"\"|\"zip\"|\"\\\\ud800\"){0,8}",
    ]
}

fn read_back(bytes: &[u8], ty: &CqlType) -> Option<Vec<u8>> {
    from_stored_json(&to_json(bytes, ty).unwrap(), ty).unwrap()
}

#[test]
fn a_stored_value_that_no_field_gives_reads_back_alone_and_as_a_part() {
    // Each shift halves the distance from 1970, so they lie inside the calendar and beyond it.
    let times = (0..63_u32).flat_map(|shift| [i64::MIN >> shift, i64::MAX >> shift]);
    let days = (0..31_u32).flat_map(|shift| [i32::MIN >> shift, i32::MAX >> shift]);
    let odd_values = times
        .map(|millis| (CqlType::Timestamp, millis.to_be_bytes().to_vec()))
        .chain(days.map(|day| (CqlType::Date, (day ^ wire::DATE_BIAS).to_be_bytes().to_vec())))
        .chain(SCALARS.map(|ty| (ty, Vec::new())))
        .chain([(CqlType::Inet, [&[0_u8; 10][..], &[0xff, 0xff, 1, 2, 3, 4][..]].concat())])
        .chain([(CqlType::Text, b"$date".to_vec())]);
    for (ty, bytes) in odd_values {
        let (one, length) = (1_i32.to_be_bytes().to_vec(), (bytes.len() as i32).to_be_bytes().to_vec());
        let part = [length, bytes.clone()].concat();
        for (ty, bytes) in [
            (list(ty.clone()), [one.clone(), part.clone()].concat()),
            (map(ty.clone(), ty.clone()), [one, part.clone(), part.clone()].concat()),
            (CqlType::Tuple(vec![ty.clone()]), part),
            (ty, bytes),
        ] {
            assert_eq!(read_back(&bytes, &ty), Some(bytes), "{ty}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn json_reads_back_to_the_same_bytes((ty, values) in values(4)) {
        for bytes in values {
            let json = to_json(&bytes, &ty).unwrap();
            prop_assert_eq!(from_json(json.get(), &ty), Ok(Some(bytes.clone())), "{}", json);
            prop_assert_eq!(read_back(&bytes, &ty), Some(bytes.clone()), "{}", json);
            if wire::has_parts(&ty) {
                let cell = Datum::Text(json.get().into());
                prop_assert_eq!(encoded(&cell, &ty, &ValueOptions::default()), Ok(Some(bytes)));
            }
        }
    }

    #[test]
    fn order_is_total_even_over_damaged_bytes(
        (ty, mut values) in values(6),
        damage in vec((any::<Index>(), any::<u8>()), 3),
    ) {
        for (index, (place, byte)) in damage.into_iter().enumerate() {
            let mut changed = values[index].clone();
            let place = place.index(changed.len() + 1);
            values.push(changed[..place].to_vec());
            changed.splice(place..changed.len().min(place + 1), [byte]);
            values.push(changed);
        }
        values.sort_by(|a, b| order(a, b, &ty));
        for [a, b] in values.iter().array_combinations() {
            prop_assert_ne!(order(a, b, &ty), Ordering::Greater);
            prop_assert_eq!(order(a, b, &ty), order(b, a, &ty).reverse());
        }
        for bytes in &values {
            prop_assert!(order(bytes, bytes, &ty).is_eq() && !same(Some(bytes), None, &ty));
            prop_assert_eq!(cell_count(bytes, &ty), 1);
            prop_assert!(to_json(bytes, &ty).err().is_none_or(|fault| fault.contains(&ty.to_string())));
        }
    }

    #[test]
    fn any_text_gives_a_valid_value_or_one_short_line(
        texts in vec(hostile_text(), 8),
        nested in any_type(),
        options in any_options(),
    ) {
        for (text, ty) in texts.iter().cartesian_product(SCALARS.iter().chain([&nested])) {
            match encoded(&Datum::Text(text.into()), ty, &options) {
                Ok(Some(bytes)) => prop_assert!(to_json(&bytes, ty).is_ok(), "{} as {}", text, ty),
                Ok(None) => prop_assert!(["", "null"].contains(&text.trim())),
                Err(fault) => prop_assert!(fault.len() < 1000 && !fault.contains('\n'), "{}", fault),
            }
        }
    }

    #[test]
    fn a_vint_of_any_length_reads_back(value: u64, shift in 0..64) {
        let mut bytes = Vec::new();
        wire::push_vint(value >> shift, &mut bytes);
        let mut rest = &bytes[..];
        prop_assert_eq!(wire::take_vint(&mut rest), Some(value >> shift));
        prop_assert!(rest.is_empty());
    }
}
