//! `outrigger app wrap`: finds and reads the manifests. The api crate decides what is printed.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use outrigger_api::{WrapOptions, read_objects, to_yaml, wrap};
use serde_json::{Value, json};

use crate::{Globals, output::note};

/// Far more than an app may weigh, even with comments and indentation.
const MAX_INPUT_BYTES: u64 = 64 << 20;

/// Turn existing manifests into a GlobalApp. Needs no hub
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger app wrap k8s/ --name shop --namespace shop --hostname shop.global.example.com | kubectl apply --server-side -f -
  helm template ./chart | outrigger app wrap - --name shop --namespace shop --prefer eu-1,us-1 > shop.yaml")]
pub struct Wrap {
    /// YAML or JSON files, folders of them (with their subfolders), or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The GlobalApp's name
    #[arg(long)]
    name: String,
    /// The GlobalApp's namespace, which its objects also get in each member
    #[arg(long)]
    namespace: String,
    /// The DNS name to publish, within a DNSZone
    #[arg(long)]
    hostname: Option<String>,
    /// The Service behind the hostname, where the manifests leave a choice
    #[arg(long, value_name = "NAME[:PORT]", requires = "hostname")]
    service: Option<String>,
    /// Clusters to try first, in order
    #[arg(long, value_name = "CLUSTER,...", value_delimiter = ',')]
    prefer: Vec<String>,
    /// Sites that run but take no traffic; 0 starts one only on failure [default: 1]
    #[arg(long, value_name = "N")]
    standby: Option<u32>,
}

impl Wrap {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let Self { files, name, namespace, hostname, service, prefer, standby } = self;
        let mut objects = Vec::new();
        for path in &files {
            objects.extend(read_argument(path)?);
        }
        let wrapped = wrap(objects, &WrapOptions { name, namespace, hostname, service, prefer, standby })?;
        for warning in &wrapped.warnings {
            note(format_args!("warning: {warning}"));
        }
        let yaml = to_yaml(&wrapped.objects)?;
        globals.output.print(&json!({ "apiVersion": "v1", "kind": "List", "items": wrapped.objects }), yaml)
    }
}

fn read_argument(path: &Path) -> Result<Vec<Value>> {
    if path == Path::new("-") {
        return read("standard input", io::stdin());
    }
    let files = match path.is_dir() {
        true => manifests_in(path).with_context(|| format!("cannot list {}", path.display()))?,
        false => vec![path.to_owned()],
    };
    ensure!(!files.is_empty(), "{} holds no .yaml, .yml or .json file", path.display());
    let mut objects = Vec::new();
    for file in files {
        let origin = file.display().to_string();
        objects.extend(read(&origin, File::open(&file).with_context(|| format!("cannot read {origin}"))?)?);
    }
    Ok(objects)
}

fn read(origin: &str, input: impl Read) -> Result<Vec<Value>> {
    let mut bytes = Vec::new();
    let length = input.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes);
    let length = length.with_context(|| format!("cannot read {origin}"))?;
    ensure!(length as u64 <= MAX_INPUT_BYTES, "{origin} is over {} MiB", MAX_INPUT_BYTES >> 20);
    Ok(read_objects(origin, &bytes)?)
}

/// In the order of their names. Skips what is hidden, and follows no link to a folder, so it cannot loop.
fn manifests_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if entry.file_type()?.is_dir() {
            found.extend(manifests_in(&path)?);
        } else if path
            .extension()
            .is_some_and(|found| ["yaml", "yml", "json"].iter().any(|known| found == *known))
        {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}
