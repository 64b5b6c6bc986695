//! Scripts of random pieces. `tests/plan/lineage.rs` has real ones.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex::Regex;

use super::*;

const SQL: &str = "SELECT|FROM|INSERT INTO|INSERT OVERWRITE TABLE|UPDATE|SET|DELETE|MERGE INTO|USING|WITH|AS|JOIN|ON|CREATE|\
                   TEMP|TABLE|VIEW|FUNCTION|ALTER|RENAME TO|DROP|TRUNCATE|LOAD DATA|COPY|STDIN|BEGIN|END|BATCH|DO|IF|THEN|\
                   DELIMITER|TRANSFORM|IDENTIFIER|SHOW|\\set|!set|a|b.c|é|1|*|=|,|.|(|)|;|'|\"|`|\\|$$|${|}|:x|&x|--|#|//|/*|*/|\n";
const SHELL: &str =
    "--from|--into|sql|a|é|T=|$T|${T}|${T:-|}|$(|)|`|\"|'|\\|#|;|if|for T in|<!--|-->|SELECT * FROM|\n|\\\n";

fn script(pieces: &'static str) -> impl Strategy<Value = String> {
    let piece = (prop::sample::select(Vec::from_iter(pieces.split('|'))), prop::bool::weighted(0.8));
    let spaced = piece.prop_map(|(piece, space)| format!("{piece}{}", if space { " " } else { "" }));
    prop::collection::vec(spaced, 0..12).prop_map(|pieces| pieces.concat())
}

fn assert_valid(lineage: &Lineage, script: &str) {
    let lines = 1..=script.split('\n').count() as u32;
    let mut named = lineage.reads.values().chain(lineage.writes.values()).chain(lineage.guesses.keys());
    assert!(named.all(|line| lines.contains(line)), "{lineage:?}");
    assert!(!lineage.guesses.values().any(|cause| cause == "the parser has failed"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn nothing_before_a_statement_hides_it_silently(before in script(SQL), dialect in prop::sample::select(&Dialect::NAMES[..])) {
        let (script, mut lineage) = (format!("{before}\n;\nINSERT INTO goal (k) VALUES (1);"), Lineage::default());
        Dialect::named(dialect).unwrap().trace(&Traced::new(&script), &|_| None, &mut lineage);
        assert_valid(&lineage, &script);
        prop_assert!(lineage.writes.contains_key("goal") || !lineage.guesses.is_empty(), "{:?}", lineage);
    }

    #[test]
    fn nothing_before_a_command_hides_it(before in script(SHELL)) {
        let [reads, writes, sql] = [r"--from (\S+)", r"--into (\S+)", r#"sql "([^"]*)""#].map(|it| vec![Regex::new(it).unwrap()]);
        let (script, mut lineage) = (format!("{before}\n\ncopy --into goal"), Lineage::default());
        Patterns { reads, writes, sql }.trace(&Traced::new(&script), Dialect::Hive, &|_| None, &mut lineage);
        assert_valid(&lineage, &script);
        prop_assert!(lineage.writes.contains_key("goal"), "{:?}", lineage);
    }
}
