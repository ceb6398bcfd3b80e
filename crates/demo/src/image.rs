//! The container image: one binary and the libraries that it loads, on no base image.

use std::{
    collections::BTreeSet,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use tar::{Builder, EntryType, Header};

use crate::tool::{self, Tool};

/// The user that the image runs as.
pub const USER: u32 = 65532;

pub async fn build(binary: &Path, tag: &str) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the image is made from a Linux binary, so build it on Linux");
    tool::require(&[tool::DOCKER, tool::LDD])?;
    // ldd fails on a static binary, which needs no library.
    let listing = String::from_utf8_lossy(&Tool::new("ldd").arg(binary).output().await?.stdout).into_owned();
    let libraries = libraries(&listing).with_context(|| format!("cannot pack {}", binary.display()))?;
    let archive =
        tempfile::NamedTempFile::new().context("could not create a temporary file for the image")?;
    pack(binary, &libraries, archive.as_file())
        .with_context(|| format!("could not pack {}", binary.display()))?;

    // The image has no loader cache to say where a distribution keeps its libraries.
    let dirs: BTreeSet<_> = libraries.iter().filter_map(|library| library.parent()?.to_str()).collect();
    let changes = [
        r#"ENTRYPOINT ["/outrigger"]"#.to_owned(),
        format!("USER {USER}:{USER}"),
        format!("ENV PATH=/ LD_LIBRARY_PATH={}", Vec::from_iter(dirs).join(":")),
    ];
    let changes = changes.iter().flat_map(|change| ["--change", change]);
    Tool::new("docker").arg("import").args(changes).arg(archive.path()).arg(tag).run().await.map(drop)
}

pub fn libraries(ldd_listing: &str) -> Result<BTreeSet<PathBuf>> {
    let missing = ldd_listing.lines().find(|line| line.contains("not found"));
    ensure!(missing.is_none(), "ldd says {}", missing.unwrap_or_default().trim());
    Ok(ldd_listing.split_whitespace().filter(|word| word.starts_with('/')).map(PathBuf::from).collect())
}

fn pack(binary: &Path, libraries: &BTreeSet<PathBuf>, archive: &File) -> Result<()> {
    let header = |kind, size| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_mode(0o755);
        header.set_uid(0);
        header.set_gid(0);
        header
    };
    let mut files = vec![(binary, Path::new("outrigger"))];
    for library in libraries {
        files.push((library, library.strip_prefix("/")?));
    }
    let dirs: BTreeSet<_> = files.iter().flat_map(|(_, name)| name.ancestors().skip(1)).collect();
    let mut builder = Builder::new(archive);
    for dir in dirs.into_iter().filter(|dir| !dir.as_os_str().is_empty()) {
        builder.append_data(&mut header(EntryType::Directory, 0), dir, io::empty())?;
    }
    for (path, name) in files {
        let file = File::open(path).with_context(|| format!("could not read {}", path.display()))?;
        builder.append_data(&mut header(EntryType::Regular, file.metadata()?.len()), name, file)?;
    }
    Ok(builder.finish()?)
}

/// The chart's `image.repository` and `image.tag`.
pub(crate) fn split_tag(image: &str) -> Result<(&str, &str)> {
    ensure!(!image.contains('@'), "kind cannot load {image} by digest; give it a tag with `docker tag`");
    Ok(image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, "latest")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loader_is_packed_and_a_missing_library_is_an_error() {
        let listing =
            "\tlinux-vdso.so.1 (0x1)\n\tlibc.so.6 => /lib/libc.so.6 (0x2)\n\t/lib64/ld.so.2 (0x3)\n";
        assert_eq!(
            libraries(listing).unwrap(),
            ["/lib/libc.so.6", "/lib64/ld.so.2"].map(PathBuf::from).into()
        );
        assert!(libraries("\tlibm.so.6 => not found\n").unwrap_err().to_string().contains("libm.so.6"));
    }

    #[test]
    fn a_registrys_port_is_not_a_tag() {
        assert_eq!(
            split_tag("example.test:5000/outrigger").unwrap(),
            ("example.test:5000/outrigger", "latest")
        );
        assert_eq!(
            split_tag("example.test:5000/outrigger:v1").unwrap(),
            ("example.test:5000/outrigger", "v1")
        );
    }
}
