//! The certificate at a site's front door. The apps' probes only connect, so they pass whatever it is.

use outrigger_model::session::{Certificate, Certificates};
use outrigger_model::{Route, WallTime};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    WrongName,
    Expired,
    Untrusted,
}

pub const FLAWS: [Flaw; 3] = [Flaw::WrongName, Flaw::Expired, Flaw::Untrusted];

/// As an agent reports them. A site has one certificate for all its routes.
pub fn certificates(routes: &[Route], flaw: Option<Flaw>) -> Certificates {
    let certificate = Certificate {
        names_host: flaw != Some(Flaw::WrongName),
        is_trusted: flaw != Some(Flaw::Untrusted),
        root_issuer: "CN=Root".to_owned(),
        not_before: WallTime(0),
        not_after: WallTime(if flaw == Some(Flaw::Expired) { 0 } else { u64::MAX }),
    };
    routes.iter().map(|route| (route.hostname.to_string(), certificate.clone())).collect()
}
