//! A follower's own contract names its leader, which keeps out all other writers and leaders.

use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;

use super::notice::NOTICE_TIME;
use super::read::under_name;
use super::terms::Contract;
use crate::store::Store;
use crate::table::Table;

/// Fails if the table's contract names a leader that still lists it, unless that is the one in the table's settings.
pub(super) async fn check_leader(store: &Store, table: &Table, found: Option<&Contract>) -> Result<()> {
    let Some(leader) = found.and_then(|found| found.follows.as_ref()) else { return Ok(()) };
    let (leader, name) = (leader.parse::<TableName>().map_err(Error::internal)?, &table.name);
    if table.settings.follows.as_ref() == Some(&leader) || !store.has_table(&leader).await? {
        return Ok(());
    }
    let list = under_name(store, &leader).await?.and_then(|contract| contract.followers);
    if !list.is_some_and(|list| list.listed.contains_key(&name.to_string())) {
        return Ok(());
    }
    let remedy = format!(
        "Give the records to that table, or retire the follower: remove its `follows`, and run `lastword init {leader} --replace`"
    );
    Err(Error::new(Code::Contract, format!("table {name}: its contract says that it follows {leader}. {remedy}")))
}

/// Fails if another leader has one of the table's followers.
pub(super) async fn check_followers(store: &Store, leader: &Table) -> Result<()> {
    for follower in &leader.follower_tables {
        check_leader(store, follower, under_name(store, &follower.name).await?.as_ref()).await?;
    }
    Ok(())
}

/// Names the leader in its followers' contracts, and waits for their earlier writers to stop.
pub(super) async fn take_followers(store: &Store, leader: &Table) -> Result<()> {
    let mut had_writers = false;
    for follower in &leader.follower_tables {
        let state = store.state(&follower.name);
        loop {
            let found = under_name(store, &follower.name).await?;
            check_leader(store, follower, found.as_ref()).await?;
            let mut ours = Contract::of(follower);
            if let Some(found) = found.as_ref().filter(|found| found.is_about(follower)) {
                ours.generation = found.generation.clone().or(ours.generation);
            }
            if found.as_ref() == Some(&ours) {
                break;
            }
            had_writers |= found.as_ref().is_some_and(|found| found.follows != ours.follows);
            state.create().await?;
            let if_unchanged = |now: Option<&Contract>| Ok((now == found.as_ref()).then(|| ours.clone()));
            if state.update("", if_unchanged).await?.as_ref() == Some(&ours) {
                break;
            }
        }
    }
    if had_writers {
        tracing::info!("{}: waiting for the earlier writers of its followers to stop", leader.name);
        tokio::time::sleep(NOTICE_TIME).await;
    }
    Ok(())
}
