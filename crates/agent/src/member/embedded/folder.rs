//! The embedded member's files: private, replaced atomically, and used by one process at a time.

use std::{
    fs::{self, File, OpenOptions, TryLockError},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};

use crate::member::ApiError;

pub struct Folder {
    dir: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn open(dir: PathBuf) -> anyhow::Result<Self> {
        let lock = fs::create_dir_all(&dir)
            .and_then(|()| File::create(dir.join("lock")))
            .with_context(|| format!("could not write to the data folder {}", dir.display()))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { dir, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                bail!("another agent is using the data folder {}", dir.display())
            }
            Err(TryLockError::Error(error)) => {
                bail!("could not lock the data folder {}: {error}", dir.display())
            }
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{name}.json"))
    }

    pub async fn with_file<T: Send + 'static>(
        &self,
        name: &str,
        action: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, ApiError> {
        let path = self.path(name);
        match tokio::task::spawn_blocking(move || action(&path)).await {
            Ok(result) => result.map_err(|error| ApiError::Rejected(error.to_string())),
            Err(error) => Err(ApiError::Unavailable(error.to_string())),
        }
    }
}

pub fn read(path: &Path) -> io::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)
}

pub fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
