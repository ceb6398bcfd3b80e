//! One probe, over new connections. A cause of failure is short and the same each time.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use futures::{
    StreamExt,
    future::{join_all, select_ok},
    stream::FuturesUnordered,
};
use outrigger_model::session::Check;
use tokio::time::{Instant, timeout_at};

use super::{
    address,
    approach::{Approach, Front, Question, approaches},
    connect::{TIMED_OUT, connect},
    grpc,
    request::Get,
    stream,
    tls::Tls,
    visit::Visits,
};

/// A check, and what its probes have learned of the front door.
pub struct Target {
    check: Check,
    addresses: Result<Vec<IpAddr>, &'static str>,
    approaches: Vec<Approach>,
    /// By the index of an approach, and an address.
    visits: BTreeMap<(usize, IpAddr), Visits>,
    last: Mutex<Last>,
}

#[derive(Clone, Copy, Default)]
struct Last {
    /// The approach that last reached the app.
    approach: usize,
    /// While that goes on passing, no other is tried.
    passed: bool,
}

/// Passes when every check does.
pub async fn all(targets: &[Target], timeout: Duration, tls: &Tls) -> Result<(), String> {
    let deadline = Instant::now() + timeout;
    let outcomes = join_all(targets.iter().map(|target| target.any_approach(deadline, tls))).await;
    for (target, outcome) in targets.iter().zip(outcomes) {
        match outcome {
            Err(cause) if targets.len() > 1 => return Err(format!("{}: {cause}", target.check.hostname)),
            outcome => outcome?,
        }
    }
    Ok(())
}

impl Target {
    pub fn new(check: &Check, allow_loopback: bool) -> Self {
        let addresses = address::choose(&check.front_door.addresses, allow_loopback);
        let approaches = approaches(check);
        let mut visits = BTreeMap::new();
        for (index, approach) in approaches.iter().enumerate() {
            if matches!(approach.question, Question::Get { front, .. } if front != Front::Nothing) {
                visits
                    .extend(addresses.iter().flatten().map(|address| ((index, *address), Visits::default())));
            }
        }
        Self { check: check.clone(), addresses, approaches, visits, last: Mutex::default() }
    }

    /// How many a probe opens, apart from redirects.
    pub fn connections(&self) -> usize {
        self.addresses.as_ref().map_or(0, Vec::len) * self.approaches.len()
    }

    async fn any_approach(&self, deadline: Instant, tls: &Tls) -> Result<(), String> {
        let last = *self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let mut attempts = FuturesUnordered::new();
        for index in (0..self.approaches.len()).filter(|index| !last.passed || *index == last.approach) {
            attempts.push(async move { (index, self.any_address(index, deadline, tls).await) });
        }
        let mut cause = String::new();
        while let Some((index, outcome)) = attempts.next().await {
            match outcome {
                Ok(()) => {
                    *self.last.lock().unwrap_or_else(PoisonError::into_inner) =
                        Last { approach: index, passed: true };
                    return Ok(());
                }
                Err(own) if index == last.approach => cause = own,
                Err(_) => {}
            }
        }
        self.last.lock().unwrap_or_else(PoisonError::into_inner).passed = false;
        Err(cause)
    }

    async fn any_address(&self, index: usize, deadline: Instant, tls: &Tls) -> Result<(), String> {
        let addresses = self.addresses.as_ref().map_err(|refusal| *refusal)?;
        let attempts = addresses.iter().map(|address| Box::pin(self.one(index, *address, deadline, tls)));
        match timeout_at(deadline, select_ok(attempts)).await {
            Ok(outcome) => outcome.map(drop),
            Err(_) => Err(TIMED_OUT.into()),
        }
    }

    async fn one(&self, index: usize, address: IpAddr, deadline: Instant, tls: &Tls) -> Result<(), String> {
        let Approach { host, port, is_tls, question } = &self.approaches[index];
        let socket = SocketAddr::new(address, *port);
        let options = &self.check.options;
        match question {
            Question::Connect => connect(socket).await.map(drop),
            Question::StayOpen if *is_tls => stream::tls_stays_open(socket, host, deadline, tls).await,
            Question::StayOpen => stream::tcp_stays_open(socket, deadline).await,
            Question::Get { path, front } => {
                let request = Get {
                    socket,
                    server_name: is_tls.then(|| host.clone()),
                    host: host.clone(),
                    path: path.clone(),
                    reads_errors: matches!(front, Front::Proxy { .. }),
                };
                // With nothing before the app, there is nothing to remember.
                let first_visit = Visits::default();
                let visits = self.visits.get(&(index, address)).unwrap_or(&first_visit);
                visits.visit(request, *front, options, tls).await
            }
            Question::Grpc { service } if *is_tls => {
                let stream = tls.connect(connect(socket).await?, host, options, true).await?;
                grpc::check(stream, &format!("https://{host}"), service).await
            }
            Question::Grpc { service } => {
                grpc::check(connect(socket).await?, &format!("http://{host}"), service).await
            }
        }
    }
}
