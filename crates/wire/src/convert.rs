//! Between the model and its gRPC messages. Whatever arrives is checked here, once.

mod report;
mod work;

use outrigger_model::{Epoch, FrontDoor, Hostname, InvalidName};

use crate::agent;

const MAX_ADDRESSES: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InvalidMessage {
    #[error(transparent)]
    Name(#[from] InvalidName),
    #[error("{0} is missing")]
    Missing(&'static str),
    #[error("{0} is not valid")]
    Invalid(&'static str),
}

impl From<Epoch> for agent::Epoch {
    fn from(Epoch { incarnation, index }: Epoch) -> Self {
        Self { incarnation, index }
    }
}

impl From<agent::Epoch> for Epoch {
    fn from(agent::Epoch { incarnation, index }: agent::Epoch) -> Self {
        Self { incarnation, index }
    }
}

fn write_front_door(hostname: &Hostname, front_door: &FrontDoor) -> agent::FrontDoor {
    agent::FrontDoor {
        hostname: hostname.to_string(),
        addresses: front_door.addresses.iter().take(MAX_ADDRESSES).map(ToString::to_string).collect(),
        port: front_door.port.into(),
    }
}

fn read_front_door(message: agent::FrontDoor) -> Result<(Hostname, FrontDoor), InvalidMessage> {
    let addresses: Result<_, _> =
        message.addresses.iter().take(MAX_ADDRESSES).map(|text| text.parse()).collect();
    let front_door = FrontDoor {
        addresses: addresses.map_err(|_| InvalidMessage::Invalid("a front door's address"))?,
        port: message.port.try_into().map_err(|_| InvalidMessage::Invalid("a front door's port"))?,
    };
    Ok((message.hostname.parse()?, front_door))
}
