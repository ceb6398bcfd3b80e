//! Writing files that hold keys or backups: whole or not at all, and never over another by accident.

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

pub const SECRET: u32 = 0o600;
pub const PUBLIC: u32 = 0o644;

pub struct NewFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub mode: u32,
}

pub fn create_secret(path: &Path, bytes: impl Into<Vec<u8>>) -> Result<()> {
    write_all(&[NewFile { path: path.to_owned(), bytes: bytes.into(), mode: SECRET }])
}

/// A crash leaves the old file or the new one. A symbolic link stays one.
pub fn replace_secret(path: &Path, text: String) -> Result<()> {
    let failed = || format!("cannot write {}", path.display());
    let target = path.canonicalize().with_context(failed)?;
    let draft = target.with_added_extension(outrigger_wire::request_id());
    create_secret(&draft, text).with_context(failed)?;
    fs::rename(&draft, &target).inspect_err(|_| drop(fs::remove_file(&draft))).with_context(failed)
}

pub fn write_all(files: &[NewFile]) -> Result<()> {
    for NewFile { path, .. } in files {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} already exists, and may hold a fleet's only keys or backup; choose another place",
            path.display()
        );
    }
    let mut created = Vec::new();
    for file in files {
        if let Err(error) = write(file, &mut created) {
            // Half a set is useless, and would block the next try.
            for path in created {
                let _ = fs::remove_file(path);
            }
            return Err(error).with_context(|| format!("cannot write {}", file.path.display()));
        }
    }
    Ok(())
}

fn write<'a>(NewFile { path, bytes, mode }: &'a NewFile, created: &mut Vec<&'a Path>) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    let mut file = OpenOptions::new().write(true).create_new(true).mode(*mode).open(path)?;
    created.push(path);
    file.write_all(bytes)?;
    file.sync_all()
}
