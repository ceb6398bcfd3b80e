//! The files that a name server keeps. Each is a stored format: JSON, with its version in `format`.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<Content> {
    format: u32,
    content: Content,
}

/// `None` if there is no such file.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let damaged =
        || format!("{} is damaged; restore it, or move it away to start without it", path.display());
    let Stored::<serde::de::IgnoredAny> { format, .. } =
        serde_json::from_slice(&bytes).with_context(damaged)?;
    ensure!(
        format == FORMAT,
        "{} has format {format}, and this release reads {FORMAT}; run a newer release",
        path.display()
    );
    Ok(Some(serde_json::from_slice::<Stored<T>>(&bytes).with_context(damaged)?.content))
}

/// A crash leaves the old file or the new one.
pub fn save(path: &Path, content: &impl Serialize) -> Result<()> {
    let (bytes, draft) =
        (serde_json::to_vec(&Stored { format: FORMAT, content })?, path.with_extension("new"));
    let replace = || {
        let mut file = File::create(&draft)?;
        file.write_all(&bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        File::open(path.with_file_name("."))?.sync_all()
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
