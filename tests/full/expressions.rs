//! Seeded random expressions and rows, evaluated by lastword and by real PostgreSQL, and compared as text.

use chrono_tz::Tz;
use itertools::Itertools;
use lastword_core::expression::{Expression, FieldType, Scope, Sql};
use lastword_core::model::{CqlType, Datum, Notation, ValueOptions};
use rand::prelude::*;
use testkit::Postgres;

const ZONES: [Tz; 4] = [Tz::UTC, Tz::Europe__Berlin, Tz::America__New_York, Tz::Australia__Lord_Howe];
const EXPRESSIONS: usize = 500;
const ROWS: usize = 12;

/// Each field's name, its type in PostgreSQL, the type of its column (`s`, `n` and `b` are open), and its values.
const FIELDS: [(&str, &str, Option<CqlType>, &str); 7] = [
    ("i", "int", Some(CqlType::Int), "0;1;-1;2;3;-7;12"),
    ("l", "bigint", Some(CqlType::BigInt), "5;-40;2147483647;9223372036854775807;-2147483648"),
    ("n", "numeric", None, "0;2.5;-2.50;0.0007;19.99;100000;123456789012345678901234.5;-3"),
    ("s", "text", None, "; ab ;Éa,b,,C;a%b;aXb_;ßΣ日本;abab"),
    ("b", "boolean", None, "true;false"),
    ("d", "date", Some(CqlType::Date), "2024-03-31;2024-02-29;2021-01-03;1969-12-31;2024-11-03"),
    (
        "t",
        "timestamptz",
        Some(CqlType::Timestamp),
        "2024-03-30T01:30:00Z;2024-10-26T00:30:00.25Z;2024-10-27T01:30:00Z;2024-03-09T07:30:00Z;\
         2024-11-03T05:59:59.999Z;2024-01-31T23:30:00Z;1969-12-31T23:59:59.5Z;2024-04-06T14:45:00Z",
    ),
];

/// The forms of each type. `@I` is an integer expression, and `#I` may also be a constant.
const FORMS: [(char, &str, &str, &str); 6] = [
    (
        'I',
        "i;i;l",
        "0;2;-3;10",
        "@I + #I;@I - #I * #I;@I / #I;@I % #I;abs(@I);-@I;length(@S);position(#S IN @S);CAST(@N AS int);@D - @D",
    ),
    (
        'N',
        "n",
        "0.0;1.50;-0.3;7e3",
        "@N + #N;@N - #I;@N * #N;@N::numeric / #N;@I / #N::numeric;mod(@N, #N);round(@N);round(@N, i);trunc(@N, 1);floor(@N);ceil(@N);div(@N, #N);CAST(@N AS numeric(6, 1));extract(epoch FROM @T);extract(second FROM @T);extract(week FROM @D);extract(hour FROM @T AT TIME ZONE 'Asia/Kolkata');extract(dow FROM @T)",
    ),
    (
        'S',
        "s",
        "'';'a';',';'ab'",
        "@S || #S;@S || @I;concat(@S, NOT @B, @N, @D);concat_ws(#S, @S, @I);lower(@S);upper(@S);trim(@S);trim(LEADING #S FROM @S);rtrim(@S, #S);substring(@S FROM i FOR 2);substr(@S, 2, i);left(@S, i);right(@S, i);replace(@S, #S, #S);split_part(@S, #S, i);lpad(@S, i, #S);rpad(@S, 9);md5(@S);coalesce(@T)::text;(@N::float8 / 7)::text;@S::varchar(2);to_char(@T, 'YYYY-MM-DD\"T\"HH24:MI:SS.MS OF');to_char(@D, 'Dy FMMonth DAY IYYY-IW Q DDD HH12 am')",
    ),
    (
        'B',
        "b",
        "TRUE;FALSE",
        "@B AND #B;@B OR NOT @B;@I < #I;@N::numeric >= #N;lower(@S) <= #S;@T > #T;@D = @T;@I IS DISTINCT FROM #I;@S IS NULL;@B IS NOT TRUE;@I NOT IN (1, i, NULL);@S IN ('abab', '');@I BETWEEN -1 AND i;@S LIKE '%a_b%';@S ILIKE '_A%';@S NOT LIKE 'a!%%' ESCAPE '!';starts_with(@S, #S)",
    ),
    ('D', "d", "DATE '2024-03-10'", "CAST(@T AS date);@D + i;@D - 30;CAST(@T AT TIME ZONE 'Asia/Tokyo' AS date)"),
    (
        'T',
        "t",
        "TIMESTAMPTZ '2024-03-31 12:00'",
        "@T + INTERVAL '1 day';@T - INTERVAL '1 month 90 minutes';@T + INTERVAL '24 hours';date_trunc('hour', @T);date_trunc('day', @T);date_trunc('week', @T);date_trunc('quarter', @T, 'Asia/Tokyo');@D::timestamptz;(@D + INTERVAL '10 hours')::timestamptz",
    ),
];

/// The forms of every type, for which `X` stands.
const CHOICES: &str = "coalesce(@X, #X);nullif(@X, #X);greatest(@X, #X);least(@X, #X, NULL);\
                       CASE WHEN @B THEN #X ELSE @X END;CASE @I WHEN 1 THEN @X WHEN i THEN #X END";

fn pick<'a>(choices: &'a str, rng: &mut StdRng) -> &'a str {
    choices.split(';').choose(rng).unwrap()
}

fn generate(ty: char, depth: u32, rng: &mut StdRng) -> String {
    let forms = |ty| FORMS.iter().find(|forms| forms.0 == ty).unwrap();
    if depth == 0 || rng.random_ratio(1, 6) {
        return pick(forms(ty).1, rng).into();
    }
    let mut form = pick(if rng.random_ratio(1, 5) { CHOICES } else { forms(ty).3 }, rng).chars();
    let mut text = String::new();
    while let Some(mark) = form.next() {
        if mark != '@' && mark != '#' {
            text.push(mark);
            continue;
        }
        let part = form.next().filter(|part| *part != 'X').unwrap_or(ty);
        let is_constant = mark == '#' && rng.random();
        let operand = if is_constant { pick(forms(part).2, rng).into() } else { generate(part, depth - 1, rng) };
        text += &format!("({operand})");
    }
    text
}

struct Fields(Tz);

impl Scope for Fields {
    fn timezone(&self) -> Option<Tz> {
        Some(self.0)
    }

    fn type_of(&self, path: &str) -> Result<FieldType, String> {
        let usual = FIELDS.into_iter().find(|field| field.0 == path).unwrap().2;
        Ok(usual.map_or(FieldType::Open, FieldType::Usual))
    }

    fn bind(&mut self, path: &str, _: &CqlType) -> (usize, ValueOptions) {
        let mut options = ValueOptions::default();
        options.time.timezone = Some(self.0);
        (FIELDS.iter().position(|field| field.0 == path).unwrap(), options)
    }
}

fn evaluate(expression: &Expression, row: &[Option<&str>], as_json: bool) -> String {
    let slots = row.iter().zip(FIELDS).map(|(value, (name, ..))| match (*value, name) {
        (None, _) => Datum::Null,
        (Some(text), _) if !as_json => Datum::Field(text, Notation::default()),
        (Some(text), "i" | "l" | "n") => Datum::Number(text),
        (Some(text), "b") => Datum::Bool(text == "true"),
        (Some(text), _) => Datum::Text(text.into()),
    });
    let mut out = Vec::new();
    match expression.encode(&slots.map(Some).collect_vec(), &mut out) {
        Ok(true) => format!("[{}]", String::from_utf8(out).unwrap()),
        Ok(false) => "null".into(),
        Err(_) => "error".into(),
    }
}

const SETUP: &str = "CREATE DATABASE unicode TEMPLATE template0 LC_CTYPE 'C.UTF-8';\n\\connect unicode
    SET client_encoding = 'UTF8';
    CREATE FUNCTION answer(expression text, id int) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE result text;
    BEGIN
        EXECUTE format('SELECT (%s)::text FROM records WHERE id = %s', expression, id) INTO result;
        RETURN coalesce('[' || result || ']', 'null');
    EXCEPTION WHEN data_exception THEN RETURN 'error';
    END $$;";

#[test]
fn expressions_give_the_results_of_postgresql() {
    let rng = &mut StdRng::seed_from_u64(1);
    let columns = FIELDS.iter().map(|(name, ty, ..)| format!("{name} {ty}")).join(", ");
    let mut script = format!("{SETUP} CREATE TABLE records (id int, {columns});\n");
    let mut cases = Vec::new();
    for zone in ZONES {
        script += &format!("SET timezone = '{zone}'; TRUNCATE records;\n");
        let rows =
            (0..ROWS).map(|_| FIELDS.map(|field| rng.random_ratio(9, 10).then(|| pick(field.3, rng)))).collect_vec();
        for (id, row) in rows.iter().enumerate() {
            let values = row.iter().map(|value| value.map_or("NULL".into(), |text| format!("'{text}'"))).join(", ");
            script += &format!("INSERT INTO records VALUES ({id}, {values});\n");
        }
        for _ in 0..EXPRESSIONS {
            let text = generate(FORMS.choose(rng).unwrap().0, 3, rng);
            let sql = Sql::try_from(text.clone()).unwrap();
            assert_eq!(Sql::try_from(sql.to_string()).as_ref(), Ok(&sql));
            // The table tells PostgreSQL the types of the open fields. Where their use does not, they need a cast.
            let typed = text.replace("(n)", "(n::numeric)").replace("(s)", "(s::text)").replace("(b)", "(b::bool)");
            let compile = |sql| Expression::value(&sql, &CqlType::Text, &ValueOptions::default(), &mut Fields(zone));
            let open = compile(sql)
                .ok()
                .filter(|_| !["coalesce", "greatest", "least", "CASE"].iter().any(|c| text.contains(c)));
            let expression = open.unwrap_or_else(|| compile(Sql::try_from(typed).unwrap()).unwrap());
            script += &format!("SELECT answer($e${text}$e$, id) FROM records ORDER BY id;\n");
            for row in &rows {
                let ours = evaluate(&expression, row, false);
                assert_eq!(ours, evaluate(&expression, row, true), "CSV and JSON differ: {text} of {row:?}");
                cases.push((format!("{text} of {row:?} in {zone}"), ours));
            }
        }
    }

    let answers = Postgres::start().sql(&script);
    assert_eq!(answers.lines().count(), cases.len());
    // On purpose, a failure does not count where the other side of AND or OR decides.
    let is_forgiven =
        |case: &str, theirs: &str| theirs == "error" && (case.contains(") AND (") || case.contains(" OR "));
    let wrong = (cases.iter().zip(answers.lines()))
        .filter(|((case, ours), theirs)| ours != theirs && !is_forgiven(case, theirs))
        .map(|((case, ours), theirs)| format!("{case}: ours {ours}, PostgreSQL's {theirs}"))
        .collect_vec();
    assert!(wrong.is_empty(), "{} cases differ:\n{}", wrong.len(), wrong.iter().take(40).join("\n"));
    let count = |start: &str| cases.iter().filter(|(_, ours)| ours.starts_with(start)).count();
    println!("{} cases, {} values, {} errors", cases.len(), count("["), count("error"));
    assert!(count("[") > cases.len() / 2 && count("error") > cases.len() / 100);
}
