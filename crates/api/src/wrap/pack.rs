//! Puts objects into immutable ConfigMaps or Secrets that are named after their content, so that an edit
//! takes effect all at once, when the GlobalApp names the new ones.

use std::io::Write;

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use super::WrapOptions;
use crate::{Holder, object::kind_and_name, to_yaml};

/// Under 1 MiB also as base64.
const MAX_PACKED_BYTES: usize = 700 << 10;

pub fn pack(holder: Holder, objects: &[Value], options: &WrapOptions) -> Result<Vec<Value>, String> {
    if objects.is_empty() {
        return Ok(Vec::new());
    }
    let yaml = to_yaml(objects);
    let packed = gzip(yaml.as_bytes()).map_err(|error| format!("could not compress the objects: {error}"))?;
    if packed.len() > MAX_PACKED_BYTES {
        if let [object] = objects {
            let limit = MAX_PACKED_BYTES >> 10;
            return Err(format!("{} is over {limit} KiB when compressed; split it", kind_and_name(object)));
        }
        let (first, second) = objects.split_at(objects.len() / 2);
        return Ok([pack(holder, first, options)?, pack(holder, second, options)?].concat());
    }
    let (kind, section, role) = match holder {
        Holder::ConfigMap => ("ConfigMap", "binaryData", "manifests"),
        Holder::Secret => ("Secret", "data", "secrets"),
    };
    let stem = options.name[..options.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
    let hash = hex::encode(&digest(&SHA256, &packed).as_ref()[..6]);
    Ok(vec![json!({
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {
            "name": format!("{stem}-{role}-{hash}"),
            "namespace": options.namespace,
            "annotations": {"outrigger.dev/wrapped-for": options.name},
        },
        "immutable": true,
        section: {"manifests.yaml.gz": STANDARD.encode(packed)},
    })])
}

fn gzip(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}
