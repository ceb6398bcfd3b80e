//! What a visitor does: ask a name server for an address, and fetch a page from it.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use hickory_proto::{
    op::{Message, Query, ResponseCode},
    rr::{Name, RecordType},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UdpSocket},
    time::timeout,
};

const PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_PAGE: u64 = 64 * 1024;
const MOST_TRIES: usize = 5;

#[derive(Debug)]
struct NoAnswer(Duration);

impl fmt::Display for NoAnswer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "no answer in {:?}", self.0)
    }
}

pub struct Reply {
    pub code: ResponseCode,
    pub addresses: Vec<IpAddr>,
    pub ttl: Duration,
}

/// The A records that `server` gives for `hostname`.
pub async fn resolve(server: SocketAddr, hostname: &str) -> Result<Vec<IpAddr>> {
    let Reply { code, addresses, .. } = ask(server, hostname).await?;
    ensure!(code == ResponseCode::NoError, "could not resolve {hostname} at {server}: it answered {code:?}");
    Ok(addresses)
}

/// Whatever `server` replies to a query for A records. It is an error only if there is no reply.
pub async fn ask(server: SocketAddr, hostname: &str) -> Result<Reply> {
    let exchange = async {
        let mut query = Message::query();
        query.add_query(Query::query(Name::from_ascii(format!("{hostname}."))?, RecordType::A));
        let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).await?;
        socket.connect(server).await?;
        socket.send(&query.to_vec()?).await?;
        let mut buffer = [0; 512];
        let length = socket.recv(&mut buffer).await?;
        let answer = Message::from_vec(&buffer[..length])?;
        ensure!(answer.metadata.id == query.metadata.id, "it answered another query");
        let ttl = answer.answers.iter().map(|record| record.ttl).min().unwrap_or_default();
        Ok(Reply {
            code: answer.metadata.response_code,
            addresses: answer.answers.iter().filter_map(|record| record.data.ip_addr()).collect(),
            ttl: Duration::from_secs(ttl.into()),
        })
    };
    within(PATIENCE, exchange).await.with_context(|| format!("could not resolve {hostname} at {server}"))
}

/// The body of the page at `address`.
pub async fn fetch(address: SocketAddr, hostname: &str) -> Result<String> {
    fetch_within(PATIENCE, address, hostname).await
}

pub async fn fetch_within(patience: Duration, address: SocketAddr, hostname: &str) -> Result<String> {
    get(patience, address, hostname, "/").await
}

/// The Prometheus metrics at `address`.
pub async fn scrape(address: SocketAddr) -> Result<String> {
    get(10 * PATIENCE, address, "localhost", "/metrics").await
}

async fn get(patience: Duration, address: SocketAddr, hostname: &str, path: &str) -> Result<String> {
    let exchange = async {
        let mut stream = TcpStream::connect(address).await?;
        let request = format!("GET {path} HTTP/1.1\r\nHost: {hostname}\r\nConnection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).await?;
        let mut response = String::new();
        stream.take(LONGEST_PAGE).read_to_string(&mut response).await?;
        let (head, body) = response.split_once("\r\n\r\n").context("the response was cut short")?;
        let status = head.lines().next().unwrap_or_default();
        ensure!(status.split(' ').nth(1) == Some("200"), "it answered {status}");
        Ok(body.trim().to_owned())
    };
    within(patience, exchange).await.with_context(|| format!("could not fetch {hostname} from {address}"))
}

async fn within<T>(patience: Duration, exchange: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(patience, exchange).await.ok().context(NoAnswer(patience))?
}

/// Repeats an exchange that got no answer, as clients do. Any answer, right or wrong, stands.
pub async fn asking_again<T>(exchange: impl AsyncFn() -> Result<T>) -> Result<T> {
    for _ in 1..MOST_TRIES {
        match exchange().await {
            Err(error) if error.is::<NoAnswer>() => {}
            answer => return answer,
        }
    }
    exchange().await
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, future::pending};

    use anyhow::bail;

    use super::*;

    #[tokio::test]
    async fn only_silence_is_asked_again() {
        let tries = Cell::new(0);
        let outcome: Result<()> = asking_again(async || match tries.replace(tries.get() + 1) {
            0 | 1 => within(Duration::ZERO, pending()).await.context("could not fetch it"),
            _ => bail!("it answered 503"),
        })
        .await;
        assert_eq!((outcome.unwrap_err().to_string().as_str(), tries.get()), ("it answered 503", 3));
    }
}
