//! Lists the chart's files for `include_bytes!`, so that an installed binary needs no checkout.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let chart = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../deploy/chart").canonicalize()?;
    println!("cargo::rerun-if-changed={}", chart.display());
    let mut files = Vec::new();
    list(&chart, &mut files)?;
    files.sort();
    let mut code = String::from("&[\n");
    for file in &files {
        code += &format!("    ({:?}, include_bytes!({file:?})),\n", file.strip_prefix(&chart)?);
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("chart.rs"), code + "]\n")?)
}

fn list(dir: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        match entry?.path() {
            path if path.is_dir() => list(&path, files)?,
            path => files.push(path),
        }
    }
    Ok(())
}
