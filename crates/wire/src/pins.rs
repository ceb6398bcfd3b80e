//! Pins, as they travel between name servers and the CLI, and who may offer them.

use anyhow::{Result, ensure};
use outrigger_model::traffic::{MAX_PINS, Pin, Pins};
use tonic::{Request, Status};

use crate::{Caller, Identity, dns, wall_time};

const MAX_ADDRESSES: usize = 64;
const MAX_TEXT_BYTES: usize = 512;

pub fn write_pins(pins: &Pins) -> Vec<dns::Pin> {
    let messages = pins.0.iter().map(|(hostname, pin)| dns::Pin {
        hostname: hostname.to_string(),
        stamp: pin.stamp,
        addresses: pin.addresses.iter().map(ToString::to_string).collect(),
        actor: pin.actor.clone(),
        reason: pin.reason.clone(),
    });
    messages.collect()
}

pub fn read_pins(messages: Vec<dns::Pin>) -> Result<Pins> {
    ensure!(messages.len() <= MAX_PINS, "there are over {MAX_PINS} pins");
    let pins = messages.into_iter().map(|dns::Pin { hostname, stamp, addresses, actor, reason }| {
        let is_line = |text: &String| text.len() <= MAX_TEXT_BYTES && !text.contains(char::is_control);
        ensure!(
            is_line(&actor) && is_line(&reason),
            "the reason must be one line of up to {MAX_TEXT_BYTES} bytes"
        );
        ensure!(addresses.len() <= MAX_ADDRESSES, "a pin may have {MAX_ADDRESSES} addresses");
        let addresses = addresses.iter().map(|address| address.parse()).collect::<Result<_, _>>()?;
        Ok((hostname.parse()?, Pin { stamp, addresses, actor, reason }))
    });
    pins.collect::<Result<_>>().map(Pins)
}

/// An operator pins a name under their own name, and a hub passes that on. The server has checked that they may.
pub fn offered_pins(request: Request<dns::ExchangePinsRequest>) -> Result<Pins, Status> {
    let caller = request.extensions().get::<Caller>().cloned().unwrap_or_default();
    let read = || {
        read_pins(request.into_inner().pins).map_err(|error| Status::invalid_argument(format!("{error:#}")))
    };
    match &caller.identity {
        Some(Identity::Hub(_)) => read(),
        Some(user) => {
            let mut pins = read()?;
            if pins.0.values().any(|pin| pin.is_dated_a_century_after(wall_time())) {
                return Err(Status::invalid_argument(
                    "the pin is dated over a century ahead; check your clock",
                ));
            }
            pins.0.values_mut().for_each(|pin| pin.actor = user.to_string());
            Ok(pins)
        }
        None => Err(Status::unauthenticated("this call needs a certificate")),
    }
}
