//! A state machine that lists its commands, and a disk in memory that can fail or be copied.
#![allow(dead_code, reason = "each test file uses its own part")]

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use outrigger_consensus::{Encoder, Outgoing, StateMachine, Transport};
use prost::Message;
use redb::backends::InMemoryBackend;
use redb::{BackendError, StorageBackend};

pub const UNREADABLE: &[u8] = b"unreadable";

#[derive(Clone, PartialEq, Message)]
struct Commands {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    all: Vec<Bytes>,
}

#[derive(Default)]
pub struct List {
    commands: Commands,
    pub view: View,
}

/// Every state that a `List` has published.
#[derive(Clone, Default)]
pub struct View(Arc<Mutex<Vec<Vec<Bytes>>>>);

impl View {
    pub fn latest(&self) -> Vec<Bytes> {
        self.0.lock().unwrap().last().expect("nothing was published").clone()
    }

    pub fn publications(&self) -> usize {
        self.0.lock().unwrap().len()
    }
}

impl StateMachine for List {
    /// How many commands there are now.
    type Output = usize;

    fn apply(&mut self, _index: u64, _term: u64, command: &[u8]) -> Result<usize, String> {
        if command == UNREADABLE {
            return Err("unknown command".to_owned());
        }
        self.commands.all.push(Bytes::copy_from_slice(command));
        Ok(self.commands.all.len())
    }

    fn restore(&mut self, _index: u64, snapshot: &[u8]) -> Result<(), String> {
        self.commands = Commands::decode(snapshot).map_err(|error| error.to_string())?;
        Ok(())
    }

    fn snapshot(&self) -> Encoder {
        let commands = self.commands.clone();
        Box::new(move || commands.encode_to_vec())
    }

    fn is_about_members(&self, command: &[u8]) -> bool {
        command.starts_with(b"members ")
    }

    /// From the last command of the form `members VOTERS/LEARNERS`, with a digit for each.
    fn members(&self) -> outrigger_consensus::Members {
        let last =
            self.commands.all.iter().rev().find_map(|command| command.strip_prefix(b"members ")).unwrap();
        let mut lists =
            last.split(|byte| *byte == b'/').map(|ids| ids.iter().map(|id| u64::from(id - b'0')).collect());
        outrigger_consensus::Members {
            voters: lists.next().unwrap(),
            learners: lists.next().unwrap_or_default(),
        }
    }

    fn publish(&mut self, _applied: u64) {
        self.view.0.lock().unwrap().push(self.commands.all.clone());
    }
}

pub struct NoPeers;

impl Transport for NoPeers {
    fn send(&mut self, _: Outgoing) -> bool {
        false
    }
}

#[derive(Clone, Debug, Default)]
pub struct Memory {
    bytes: Arc<InMemoryBackend>,
    syncs: Arc<AtomicUsize>,
    full: Arc<AtomicBool>,
}

impl Memory {
    pub fn syncs(&self) -> usize {
        self.syncs.load(SeqCst)
    }

    pub fn fill_up(&self) {
        self.full.store(true, SeqCst);
    }

    pub fn contents(&self) -> Vec<u8> {
        let mut contents = vec![0; self.bytes.len().unwrap() as usize];
        self.bytes.read(0, &mut contents).unwrap();
        contents
    }

    /// The disk as `kill -9` would leave it now.
    pub fn copy(&self) -> Self {
        let (copy, contents) = (Self::default(), self.contents());
        copy.set_len(contents.len() as u64).unwrap();
        copy.write(0, &contents).unwrap();
        copy
    }
}

impl StorageBackend for Memory {
    fn len(&self) -> Result<u64, BackendError> {
        self.bytes.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.bytes.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.bytes.set_len(len)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.syncs.fetch_add(1, SeqCst);
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        if self.full.load(SeqCst) {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        self.bytes.write(offset, data)
    }
}
