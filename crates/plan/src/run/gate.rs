//! Hands out the slots of pools and the locks of resources, in the order of priority.
//!
//! Each is a lock on a file, so it holds against other runs and dies with its process.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use crate::error::Result;
use crate::graph::Id;
use crate::journal::{Folder, Lock};

/// A name, and a number of slots.
pub type Pool = (String, usize);

pub struct Request {
    pub step: Id,
    pub priority: i64,
    pub sort_key: String,
    pub pool: Option<Pool>,
    pub resources: Vec<String>,
    /// Other workers with this owner may hold the resources too.
    pub owner: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Claim {
    Slot(String, usize),
    Resource(String),
}

/// Frees what it holds when it is dropped.
#[derive(Default)]
pub struct Permit {
    pub locks: Vec<Lock>,
    claims: Vec<Claim>,
    held: Rc<RefCell<HashSet<Claim>>>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        for claim in &self.claims {
            self.held.borrow_mut().remove(claim);
        }
    }
}

type Key = (Reverse<i64>, String, Id);

pub struct Gate {
    folder: Folder,
    /// The waiting steps of each pool, with the resources that they want.
    queues: BTreeMap<Option<Pool>, BTreeMap<Key, Vec<String>>>,
    held: Rc<RefCell<HashSet<Claim>>>,
    owners: HashMap<Id, String>,
    /// Whether another run has something that is wanted here. Only asking again shows when it lets go.
    pub contended: bool,
}

impl Gate {
    pub fn new(folder: Folder) -> Self {
        Self { folder, queues: BTreeMap::new(), held: Rc::default(), owners: HashMap::new(), contended: false }
    }

    pub fn enqueue(&mut self, Request { step, priority, sort_key, pool, resources, owner }: Request) {
        self.owners.extend(owner.map(|owner| (step, owner)));
        self.queues.entry(pool).or_default().insert((Reverse(priority), sort_key, step), resources);
    }

    pub fn withdraw(&mut self, unwanted: impl Fn(Id) -> bool) -> Vec<Id> {
        let gone = self
            .queues
            .values_mut()
            .flat_map(|queue| queue.extract_if(.., |key, _| unwanted(key.2)).collect::<Vec<_>>());
        gone.map(|(key, _)| key.2).collect()
    }

    /// The steps that may start now.
    pub fn admit(&mut self) -> Result<Vec<(Id, Permit)>> {
        let (mut admitted, mut foreign) = (Vec::new(), HashSet::new());
        while let Some((pool, key, slot)) = self.best(&foreign) {
            match self.take(key.2, self.queues[&pool][&key].iter().cloned().map(Claim::Resource).chain(slot))? {
                Ok(permit) => {
                    self.queues.entry(pool).or_default().remove(&key);
                    admitted.push((key.2, permit));
                }
                Err(claim) => foreign.extend([claim]),
            }
        }
        self.contended = !foreign.is_empty();
        Ok(admitted)
    }

    /// The first step that wants nothing which is known to be taken. The pools compete, as two may want one resource.
    fn best(&self, foreign: &HashSet<Claim>) -> Option<(Option<Pool>, Key, Option<Claim>)> {
        let held = self.held.borrow();
        let free = |claim: &Claim| !held.contains(claim) && !foreign.contains(claim);
        let firsts = self.queues.iter().filter(|(_, queue)| !queue.is_empty()).filter_map(|(pool, queue)| {
            let slot = match pool {
                Some((name, slots)) => Some((0..*slots).map(|slot| Claim::Slot(name.clone(), slot)).find(free)?),
                None => None,
            };
            let (key, _) =
                queue.iter().find(|(_, wanted)| wanted.iter().all(|name| free(&Claim::Resource(name.clone()))))?;
            Some((pool, key, slot))
        });
        firsts.min_by_key(|(_, key, _)| *key).map(|(pool, key, slot)| (pool.clone(), key.clone(), slot))
    }

    /// Takes all or nothing, and tells which one another run has.
    fn take(&self, step: Id, claims: impl Iterator<Item = Claim>) -> Result<Result<Permit, Claim>> {
        let mut permit = Permit { locks: Vec::new(), claims: Vec::new(), held: self.held.clone() };
        for claim in claims {
            let lock = match &claim {
                Claim::Slot(pool, slot) => self.folder.lock("pool", &format!("{pool}-{slot}"))?,
                Claim::Resource(name) if let Some(owner) = self.owners.get(&step) => {
                    self.folder.lock_for("resource", name, owner)?
                }
                Claim::Resource(name) => self.folder.lock("resource", name)?,
            };
            let Some(lock) = lock else { return Ok(Err(claim)) };
            self.held.borrow_mut().insert(claim.clone());
            permit.locks.push(lock);
            permit.claims.push(claim);
        }
        Ok(Ok(permit))
    }
}
