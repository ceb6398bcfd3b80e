//! Credentials that can be replaced while they are in use. Each new connection takes the latest.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;

use crate::{Credentials, SERVER_NAME, client::lazy_channel, tls};

#[derive(Clone)]
pub struct Keyring(Arc<Mutex<Arc<Keys>>>);

pub(crate) struct Keys {
    credentials: Credentials,
    pub acceptor: TlsAcceptor,
    pub connector: TlsConnector,
    /// Cancelled when a CA is dropped, which ends the connections that it may have vouched for.
    pub trust: CancellationToken,
}

impl Keys {
    fn new(credentials: Credentials, trust: CancellationToken) -> Result<Arc<Self>> {
        let acceptor = Arc::new(tls::server(&credentials)?).into();
        let connector = Arc::new(tls::client(&credentials.ca_pem, Some(&credentials))?).into();
        Ok(Arc::new(Self { credentials, acceptor, connector, trust }))
    }
}

impl Keyring {
    /// When its certificate was issued, and when it expires.
    pub fn life(&self) -> Option<(outrigger_model::WallTime, outrigger_model::WallTime)> {
        crate::Validity::of(&self.credentials().certificate_pem).ok().map(|it| (it.issued, it.expires))
    }

    pub fn new(credentials: Credentials) -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(Keys::new(credentials, CancellationToken::new())?))))
    }

    pub(crate) fn keys(&self) -> Arc<Keys> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn credentials(&self) -> Credentials {
        self.keys().credentials.clone()
    }

    pub fn replace(&self, credentials: Credentials) -> Result<()> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (before, after) =
            (tls::certificates(&held.credentials.ca_pem)?, tls::certificates(&credentials.ca_pem)?);
        let keeps_all = before.iter().all(|ca| after.contains(ca));
        let trust = if keeps_all { held.trust.clone() } else { CancellationToken::new() };
        let old = std::mem::replace(&mut *held, Keys::new(credentials, trust)?);
        if !keeps_all {
            old.trust.cancel();
        }
        Ok(())
    }

    /// To a hub. Call it inside a tokio runtime.
    pub fn channel(&self, address: &str) -> Result<Channel> {
        self.channel_to(address, SERVER_NAME)
    }

    pub(crate) fn channel_to(&self, address: &str, server_name: &'static str) -> Result<Channel> {
        let keyring = self.clone();
        lazy_channel(address, server_name, move || {
            let keys = keyring.keys();
            (keys.connector.clone(), keys.trust.child_token())
        })
    }
}
