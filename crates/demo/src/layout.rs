//! The files of a fleet's folder. The folder may be the user's own, so only these are ever removed.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use crate::Region;

#[derive(Debug, Clone)]
pub struct Layout(PathBuf);

impl Layout {
    pub(crate) fn new(dir: &Path) -> Result<Self> {
        Ok(Self(std::path::absolute(dir).with_context(|| format!("{dir:?} is not a usable folder"))?))
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn env(&self) -> PathBuf {
        self.0.join("env")
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.0.join("kubeconfig")
    }

    pub fn chart(&self) -> PathBuf {
        self.0.join("chart")
    }

    /// A file that `outrigger init` writes, such as `config.yaml`.
    pub fn credential(&self, name: &str) -> PathBuf {
        self.credentials().join(name)
    }

    pub(crate) fn config(&self) -> PathBuf {
        self.credential("config.yaml")
    }

    pub(crate) fn credentials(&self) -> PathBuf {
        self.0.join("credentials")
    }

    pub(crate) fn identity(&self, region: &Region) -> PathBuf {
        self.credential(&format!("hubs/{}.yaml", region.name))
    }

    pub(crate) fn token(&self, region: &Region) -> PathBuf {
        self.credential(&format!("{}.token", region.cluster))
    }

    pub(crate) fn record(&self) -> PathBuf {
        self.0.join("fleet.json")
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.0.join("data")
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    pub(crate) fn source(&self) -> PathBuf {
        self.0.join("source")
    }

    /// The record comes last, so that a removal that is cut short can be run again.
    fn entries(&self) -> [PathBuf; 8] {
        let (credentials, record) = (self.credentials(), self.record());
        [
            self.env(),
            self.kubeconfig(),
            self.chart(),
            credentials,
            self.data(),
            self.logs(),
            self.source(),
            record,
        ]
    }

    /// Makes sure that no name we use is taken, and tells whether the folder had to be made.
    pub(crate) fn claim(&self) -> Result<bool> {
        if let Some(taken) = self.entries().iter().find(|entry| entry.symlink_metadata().is_ok()) {
            bail!("{} is in the way, and no demo made it; move it, or choose another --dir", taken.display());
        }
        let is_new = !self.0.exists();
        fs::create_dir_all(&self.0).with_context(|| format!("could not create {}", self.0.display()))?;
        Ok(is_new)
    }

    pub(crate) fn clear(&self, remove_dir: bool) -> Result<()> {
        for entry in self.entries() {
            match if entry.is_dir() { fs::remove_dir_all(&entry) } else { fs::remove_file(&entry) } {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(error).with_context(|| format!("could not remove {}", entry.display()));
                }
                _ => {}
            }
        }
        if remove_dir {
            // Fails, as it should, if the user has put something there since.
            let _ = fs::remove_dir(&self.0);
        }
        Ok(())
    }
}

/// Writes a file that only its owner can read. A reader sees all of it or none.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let attempt = || -> io::Result<()> {
        let dir = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(dir)?;
        let draft = tempfile::NamedTempFile::new_in(dir)?;
        fs::write(&draft, contents)?;
        draft.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("could not write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_files_are_neither_overwritten_nor_removed() {
        let parent = tempfile::tempdir().unwrap();
        let layout = Layout::new(&parent.path().join("fleet")).unwrap();
        assert!(layout.claim().unwrap());
        write(&layout.logs().join("hub.log"), "theirs, as far as a new demo knows").unwrap();
        assert!(layout.claim().unwrap_err().to_string().contains("logs is in the way"));

        write(&layout.dir().join("notes"), "mine").unwrap();
        layout.clear(true).unwrap();
        let left: Vec<_> =
            fs::read_dir(layout.dir()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["notes"]);
    }
}
