//! A service that writes and reads `shop.person` through the library. It takes the table's name, and finds
//! `lastword.toml` in the current folder:
//!
//! ```sh
//! cargo run --example service -- shop.person
//! ```

use lastword::client::{Client, Error};
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
struct Key {
    id: i32,
}

/// What a row of the nightly file would hold.
#[derive(Serialize)]
struct Change<'a> {
    id: i32,
    name: &'a str,
    modified_at: &'a str,
}

#[derive(Deserialize)]
struct Person {
    name: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let name = std::env::args().nth(1).unwrap_or_else(|| "shop.person".into());
    let people = Client::open("lastword.toml").await?.table(&name).await?;

    people.write(&Change { id: 7, name: "Ada Lovelace", modified_at: "2024-03-02T09:00:00Z" }).await?;
    // This one comes late, and loses.
    people.write(&Change { id: 7, name: "Ada Byron", modified_at: "2024-03-01T09:00:00Z" }).await?;

    let person: Option<Person> = people.get(&Key { id: 7 }).await?;
    println!("{}", person.map_or_else(|| "nobody".into(), |person| person.name));
    println!("{}", people.explain(&Key { id: 7 }).await?);
    Ok(())
}
