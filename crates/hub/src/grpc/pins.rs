//! Takes pins from operators and from the other hubs.

use std::sync::Arc;

use outrigger_wire::{
    dns::{ExchangePinsRequest, ExchangePinsResponse, pin_service_server::PinService},
    offered_pins, write_pins,
};
use tonic::{Request, Response};

use super::Reply;
use crate::hub::Hub;

pub struct Pins(pub Arc<Hub>);

#[tonic::async_trait]
impl PinService for Pins {
    async fn exchange_pins(&self, request: Request<ExchangePinsRequest>) -> Reply<ExchangePinsResponse> {
        // An empty hub does not know who has been shut out, and would spread their pins once it was added.
        self.0.group()?;
        let offered = offered_pins(request)?;
        let (pins, unsaved) = self.0.traffic.pins.exchange(offered).await;
        Ok(Response::new(ExchangePinsResponse {
            pins: write_pins(&pins),
            unsaved: unsaved.unwrap_or_default(),
        }))
    }
}
