//! What the agent keeps in its member. Add fields with a default, and never rename or reuse one.

mod format;
mod inventory;
mod last_known_state;

use std::collections::BTreeMap;

use outrigger_model::{ClusterName, Epoch, FencingToken};
use outrigger_wire::Credentials;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use self::format::{decode, encode};
pub use self::{
    inventory::{AppliedRevision, Inventory, JobState, RestartMarks, StartedJob, VolumeWatch},
    last_known_state::LastKnownStateStore,
};
use crate::{
    member::{ApiError, Member},
    record::Record,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub key_pem: String,
    /// None between making the key and a hub's answer.
    pub membership: Option<Membership>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Membership {
    pub cluster: ClusterName,
    pub ca_pem: String,
    pub certificate_pem: String,
    pub hubs: Vec<String>,
    /// None until the first certificate has been renewed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust_generation: Option<u64>,
    /// The CA in the token that it joined with, if that may differ from `ca_pem`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_ca_pem: Option<String>,
}

impl Membership {
    pub fn credentials(&self, key_pem: &str) -> Credentials {
        let (ca_pem, certificate_pem) = (self.ca_pem.clone(), self.certificate_pem.clone());
        Credentials { ca_pem, certificate_pem, key_pem: key_pem.to_owned() }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Obeyed {
    pub epoch: Epoch,
}

/// What a stateful app has running beside its objects.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    /// By UID, the fencing token of each writer pod whose end no kubelet has reported.
    pub writers: BTreeMap<String, FencingToken>,
    /// The hooks' Jobs that may exist, and who made each.
    pub jobs: BTreeMap<String, JobMaker>,
    /// Those that ran out of time. Each is deleted, so only this keeps a restarted agent from making it again.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub late: BTreeMap<String, LateJob>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LateJob {
    pub uid: String,
    /// What to report once its pods have ended.
    pub failure: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobMaker {
    pub service_account: Option<String>,
}

pub async fn load<T: DeserializeOwned>(member: &dyn Member, record: &Record) -> Result<Option<T>, ApiError> {
    let text = member.read_record(record).await;
    let value = text.and_then(|text| text.as_deref().map(decode).transpose().map_err(ApiError::Rejected));
    value.map_err(|error| error.about(format_args!("could not read {}", member.describe_record(record))))
}

pub async fn store<T: Serialize>(member: &dyn Member, record: &Record, value: &T) -> Result<(), ApiError> {
    let written = match encode(value) {
        Ok(text) => member.write_record(record, text).await,
        Err(error) => Err(ApiError::Rejected(error.to_string())),
    };
    written.map_err(|error| error.about(format_args!("could not write {}", member.describe_record(record))))
}

pub async fn erase(member: &dyn Member, record: &Record) -> Result<(), ApiError> {
    let erased = member.erase_record(record).await;
    erased.map_err(|error| error.about(format_args!("could not delete {}", member.describe_record(record))))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn survives_a_round_trip<T: Serialize + DeserializeOwned>(fixture: &str) {
        let value: T = decode(fixture).unwrap();
        let written = serde_json::from_str::<Value>(&encode(&value).unwrap()).unwrap();
        assert_eq!(written, serde_json::from_str::<Value>(fixture).unwrap());
    }

    #[test]
    fn format_1_is_read_in_full_and_found_under_its_name() {
        survives_a_round_trip::<Identity>(include_str!("../../fixtures/format-1/identity.json"));
        survives_a_round_trip::<Identity>(include_str!("../../fixtures/format-1/identity-renewed.json"));
        survives_a_round_trip::<outrigger_model::LastKnownState>(include_str!(
            "../../fixtures/format-1/testimony.json"
        ));
        survives_a_round_trip::<Obeyed>(include_str!("../../fixtures/format-1/epoch.json"));
        survives_a_round_trip::<Ledger>(include_str!("../../fixtures/format-1/ledger.json"));
        survives_a_round_trip::<Inventory>(include_str!("../../fixtures/format-1/inventory.json"));
        assert_eq!(
            Record::Inventory("demo/web".parse().unwrap()).name(),
            "outrigger-inventory-demo-e31527df83837deda875"
        );
    }

    #[test]
    fn a_newer_format_is_refused_and_damage_is_not_quoted() {
        let newer = decode::<Obeyed>(r#"{"format":4,"epoch":{"incarnation":1,"index":1}}"#).err().unwrap();
        assert!(newer.contains("run a newer agent"), "{newer}");
        let damaged = decode::<Identity>(r#"{"format":1,"membership":"PRIVATE"}"#).err().unwrap();
        assert!(damaged.contains("damaged") && !damaged.contains("PRIVATE"), "{damaged}");
    }
}
