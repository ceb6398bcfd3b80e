//! The stored format: two redb tables from `u64` to bytes, whose values are prost messages.

use bytes::Bytes;

use prost::Message;
use redb::{Database, ReadableDatabase, ReadableTable, Table, TableDefinition};

use crate::log::{Change, Cut, Log};
use crate::record::Entry;

/// Raise this with any change that an older release would misread, and keep reading the old fixtures.
pub const FORMAT: u64 = 1;

const META: TableDefinition<u64, &[u8]> = TableDefinition::new("meta");
/// Entries by index.
const LOG: TableDefinition<u64, &[u8]> = TableDefinition::new("log");

/// The keys of `META`. The first two are written with the file, and the rest by the bootstrap.
#[derive(Clone, Copy, Debug)]
enum Key {
    Format = 0,
    Identity = 1,
    Founding = 2,
    HardState = 3,
    Base = 4,
    Snapshot = 5,
}

#[derive(Clone, PartialEq, Message)]
pub struct Identity {
    #[prost(uint64, tag = "1")]
    pub node_id: u64,
    #[prost(string, tag = "2")]
    pub owner: String,
}

pub struct Contents {
    pub identity: Identity,
    pub group: Option<Group>,
}

#[derive(Clone)]
pub struct Group {
    pub founding: Bytes,
    pub log: Log,
}

pub enum Fault {
    Database(redb::Error),
    Contents(String),
    NewerFormat(u64),
}

impl<E: Into<redb::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Database(error.into())
    }
}

pub fn create(database: &Database, identity: &Identity) -> Result<(), redb::Error> {
    let transaction = database.begin_write()?;
    {
        let mut meta = transaction.open_table(META)?;
        put(&mut meta, Key::Format, &FORMAT)?;
        put(&mut meta, Key::Identity, identity)?;
        transaction.open_table(LOG)?;
    }
    Ok(transaction.commit()?)
}

/// Writes all or nothing, with one sync.
pub fn write(database: &Database, change: &Change, founding: Option<&Bytes>) -> Result<(), redb::Error> {
    #[cfg_attr(not(feature = "bugs"), expect(unused_mut))]
    let mut transaction = database.begin_write()?;
    #[cfg(feature = "bugs")]
    if crate::SKIPS_SYNC.get() && change.cut.is_none() {
        transaction.set_durability(redb::Durability::None)?;
    }
    {
        let mut meta = transaction.open_table(META)?;
        let mut log = transaction.open_table(LOG)?;
        put(&mut meta, Key::HardState, &change.hard_state)?;
        if let Some(founding) = founding {
            put(&mut meta, Key::Founding, founding)?;
        }
        if let Some(cut) = &change.cut {
            let (snapshot, base, last_removed) = match cut {
                Cut::Compact { snapshot, base } => (snapshot, *base, base.index),
                Cut::Replace(snapshot) => (snapshot, snapshot.position(), u64::MAX),
            };
            put(&mut meta, Key::Snapshot, snapshot)?;
            put(&mut meta, Key::Base, &base)?;
            log.retain_in(..=last_removed, |_, _| false)?;
        }
        if let Some(first) = change.entries.first() {
            log.retain_in(first.index.., |_, _| false)?;
        }
        for entry in &change.entries {
            log.insert(entry.index, entry.encode_to_vec().as_slice())?;
        }
    }
    Ok(transaction.commit()?)
}

pub fn read(database: &Database) -> Result<Contents, Fault> {
    let transaction = database.begin_read()?;
    let meta = transaction.open_table(META)?;
    let format: u64 = get(&meta, Key::Format)?;
    if format > FORMAT {
        return Err(Fault::NewerFormat(format));
    }
    let identity: Identity = get(&meta, Key::Identity)?;
    if meta.get(Key::Founding as u64)?.is_none() {
        return Ok(Contents { identity, group: None });
    }
    let mut entries = Vec::new();
    for row in transaction.open_table(LOG)?.iter()? {
        let (index, bytes) = row?;
        let unreadable = |error| Fault::Contents(format!("entry {} is unreadable: {error}", index.value()));
        entries.push(Entry::decode(bytes.value()).map_err(unreadable)?);
    }
    let log = Log {
        hard_state: get(&meta, Key::HardState)?,
        snapshot: get(&meta, Key::Snapshot)?,
        base: get(&meta, Key::Base)?,
        entries,
    };
    if !log.is_consistent() || !log.snapshot.members().is_sound() {
        return Err(Fault::Contents("its log and its snapshot do not fit together".to_owned()));
    }
    Ok(Contents { identity, group: Some(Group { founding: get(&meta, Key::Founding)?, log }) })
}

fn put(meta: &mut Table<u64, &[u8]>, key: Key, value: &impl Message) -> redb::Result {
    // A snapshot is encoded straight into its page, to spare a copy of it.
    let mut page = meta.insert_reserve(key as u64, value.encoded_len())?;
    value.encode(&mut page.as_mut()).expect("the page has the length of the encoding");
    Ok(())
}

fn get<T: Message + Default>(meta: &impl ReadableTable<u64, &'static [u8]>, key: Key) -> Result<T, Fault> {
    let bytes = meta.get(key as u64)?.ok_or_else(|| Fault::Contents(format!("{key:?} is missing")))?;
    T::decode(bytes.value()).map_err(|error| Fault::Contents(format!("{key:?} is unreadable: {error}")))
}
