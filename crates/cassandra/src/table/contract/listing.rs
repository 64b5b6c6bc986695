//! Lists a leader's followers in its contract, and records which of them are built.

use crate::table::followers::claims_name;
use lastword_core::error::{Code, Error, Result};

use lastword_core::model::Layout;

use super::follower_list::{FollowerList, Generations, last_drop};
use super::notice::NOTICE_TIME;
use super::read::stored;
use super::terms::Contract;
use crate::store::Store;
use crate::table::deletes::TombstoneTimes;
use crate::table::generation::Generation;
use crate::table::{Lifetime, Table};

/// Creates the table of claims if need be. `None` if the table has no followers.
pub(super) async fn generations(store: &Store, table: &Table) -> Result<Option<Generations>> {
    let Some(followers) = table.followers()? else { return Ok(None) };
    store.create_claims(&followers.claims).await?;
    let list = stored(store, table).await?.and_then(|contract| contract.followers);
    let claims = store.shape(&followers.claims.name).await?;
    let claims = Generation::find(store, &claims, list.as_ref().map(|list| &list.claims)).await?;
    let mut found = Generations { claims, followers: Vec::new() };
    for follower in &table.follower_tables {
        let listing = list.as_ref().and_then(|list| list.listed.get(&follower.name.to_string()));
        found.followers.push(Generation::find(store, &follower.shape, listing.map(|it| &it.generation)).await?);
    }
    Ok(Some(found))
}

/// Waits until every running writer knows the list or has stopped. Empty followers of an empty leader are then built.
pub(super) async fn announce(store: &Store, table: &Table, contract: Contract) -> Result<Contract> {
    let Some(list) = contract.followers.as_ref().filter(|list| list.unbuilt().next().is_some()) else {
        return Ok(contract);
    };
    if list.is_announcing {
        tracing::info!("{}: waiting for its running writers to learn of its followers", table.name);
        tokio::time::sleep(NOTICE_TIME).await;
    }
    // Expired rows leave no note, and neither did the deletes of release 0.1.0.
    let may_hide_rows = contract.began_in_format_1() || (list.is_announcing && table.lifetime != Lifetime::Unlimited);
    let mut is_blank = !may_hide_rows && TombstoneTimes::read(store, table).await?.delete.is_none();
    let parts = table.follower_tables.iter().flat_map(Table::parts).map(|part| part.layout.clone());
    for layout in parts.chain([table.layout.clone()]).collect::<Vec<_>>() {
        is_blank = is_blank && is_empty(store, &layout).await?;
    }
    let announced = |now: &mut FollowerList| {
        if now.listed == list.listed {
            now.is_announcing = false;
            now.listed.values_mut().for_each(|listing| listing.is_built |= is_blank);
            now.unclaimed_up_to = now.unclaimed_up_to.filter(|_| !is_blank);
        }
    };
    Ok(edit(store, table, announced).await?.unwrap_or(contract))
}

async fn is_empty(store: &Store, layout: &Layout) -> Result<bool> {
    let sample = store.sample(layout, 1).await?;
    Ok(sample.rows.is_empty() && sample.failure.is_none())
}

/// Records that a follower is built, unless it has been listed anew since `listed_at`.
pub async fn mark_built(store: &Store, leader: &Table, follower: &str, listed_at: i64) -> Result<()> {
    let built = |list: &mut FollowerList| {
        list.listed.get_mut(follower).into_iter().for_each(|listing| listing.is_built |= listing.at == listed_at);
    };
    edit(store, leader, built).await.map(drop)
}

async fn edit(store: &Store, leader: &Table, change: impl Fn(&mut FollowerList)) -> Result<Option<Contract>> {
    let changed = |old: Option<&Contract>| {
        let mut new = old.cloned();
        new.iter_mut().filter_map(|contract| contract.followers.as_mut()).for_each(&change);
        Ok(new.filter(|new| Some(new) != old))
    };
    store.state(&leader.name).update("", changed).await
}

/// Whether a follower has been filled from its leader, and has lost no rows, cells or claims since. Writes nothing.
pub async fn is_built(store: &Store, leader: &Table, follower: &Table) -> Result<bool> {
    let list = stored(store, leader).await?.and_then(|contract| contract.followers);
    let Some((list, listing)) =
        list.as_ref().and_then(|list| Some((list, list.listed.get(&follower.name.to_string())?)))
    else {
        return Ok(is_empty(store, &leader.layout).await? && is_empty(store, &follower.layout).await?);
    };
    let generation = Generation::find(store, &follower.shape, Some(&listing.generation)).await?;
    let has_all_columns =
        follower.layout.columns.iter().all(|it| listing.terms.contains_key(&format!("columns.{}", it.name)));
    let is_whole = generation == listing.generation && listing.last_drop == last_drop(leader, follower);
    Ok(listing.is_built && has_all_columns && is_whole && has_its_claims(store, leader, list).await?)
}

async fn has_its_claims(store: &Store, leader: &Table, list: &FollowerList) -> Result<bool> {
    let claims = claims_name(&leader.name);
    if !store.has_table(&claims).await? {
        return Ok(false);
    }
    Ok(Generation::find(store, &store.shape(&claims).await?, Some(&list.claims)).await? == list.claims)
}

/// Fails if a running writer can no longer keep the leader's followers right.
pub(super) async fn check_unchanged(store: &Store, leader: &Table, contract: &Contract) -> Result<()> {
    let (Some(list), name) = (&contract.followers, &leader.name) else { return Ok(()) };
    let cause = if store.shape(name).await?.default_ttl != leader.shape.default_ttl {
        "its default_time_to_live has changed; start again".into()
    } else if !has_its_claims(store, leader, list).await? {
        format!("its table of claims has been emptied; run `lastword rebuild {name}`, and start again")
    } else {
        return Ok(());
    };
    Err(Error::new(Code::Contract, format!("table {name}: {cause}")))
}
