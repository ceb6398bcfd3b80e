//! A view of a file that keeps writes in memory.
//!
//! redb writes to a file as it opens it, and cannot open one read-only after a crash. Through this view
//! it can recover and check a file that we may then have to refuse, and that must stay as it was.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Mutex, MutexGuard, PoisonError};

use redb::{BackendError, StorageBackend};

#[derive(Debug)]
pub struct Overlay(Mutex<Layers>);

#[derive(Debug)]
struct Layers {
    file: File,
    /// How much of the file has never been cut off.
    file_len: u64,
    len: u64,
    /// Offsets and bytes, oldest first. Opening a database writes only a few pages.
    writes: Vec<(u64, Vec<u8>)>,
}

impl Overlay {
    pub fn new(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self(Mutex::new(Layers { file, file_len: len, len, writes: Vec::new() })))
    }

    fn layers(&self) -> MutexGuard<'_, Layers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl StorageBackend for Overlay {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.layers().len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let mut layers = self.layers();
        let end = offset.saturating_add(out.len() as u64);
        if end > layers.len {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the file is cut short").into());
        }
        let (in_file, beyond) = out.split_at_mut((layers.file_len.clamp(offset, end) - offset) as usize);
        layers.file.seek(SeekFrom::Start(offset))?;
        layers.file.read_exact(in_file)?;
        beyond.fill(0);
        for (start, bytes) in &layers.writes {
            let (from, to) = (offset.max(*start), end.min(start + bytes.len() as u64));
            if from < to {
                out[(from - offset) as usize..(to - offset) as usize]
                    .copy_from_slice(&bytes[(from - start) as usize..(to - start) as usize]);
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let mut layers = self.layers();
        layers.len = len;
        layers.file_len = layers.file_len.min(len);
        for (start, bytes) in &mut layers.writes {
            bytes.truncate(len.saturating_sub(*start) as usize);
        }
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.layers().writes.push((offset, data.to_vec()));
        Ok(())
    }
}
