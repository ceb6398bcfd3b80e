//! The whole server on loopback.

use std::{net::SocketAddr, num::NonZeroU32, time::Duration};

use hickory_proto::{
    op::{Message, ResponseCode},
    rr::RecordType,
};
use outrigger_dns::{Authority, Server, Settings};
use outrigger_model::WallTime;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UdpSocket},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{answers, query};

const DEADLINE: Duration = Duration::from_secs(20);

fn bind() -> Server {
    Server::bind("127.0.0.1:0".parse().unwrap()).unwrap()
}

fn start(authority: &Authority) -> SocketAddr {
    let server = bind();
    let address = server.address();
    tokio::spawn(server.run(authority.clone(), CancellationToken::new()));
    address
}

/// Blocks the caller's thread, and with it the test's whole runtime.
fn ask_over_udp(address: SocketAddr) -> ResponseCode {
    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    socket.send_to(b"noise", address).unwrap();
    socket.send_to(&query("web.global.test.", RecordType::A).to_vec().unwrap(), address).unwrap();
    let mut reply = [0; 512];
    let length = socket.recv(&mut reply).unwrap();
    Message::from_vec(&reply[..length]).unwrap().response_code
}

#[tokio::test]
async fn udp_follows_the_authority_without_the_runtime() {
    let authority = Authority::default();
    let address = start(&authority);
    tokio::task::yield_now().await;

    assert_eq!(ask_over_udp(address), ResponseCode::ServFail);
    authority.serve(answers().table().clone(), WallTime::default);
    assert_eq!(ask_over_udp(address), ResponseCode::NoError);
    authority.withhold();
    assert_eq!(ask_over_udp(address), ResponseCode::ServFail);
}

#[tokio::test]
async fn tcp_answers_a_pipeline_in_full() {
    let authority = Authority::default();
    authority.serve(answers().table().clone(), WallTime::default);
    let mut stream = TcpStream::connect(start(&authority)).await.unwrap();

    let cases = [("hundred.global.test.", 100), ("nope.global.test.", 0), ("web.global.test.", 2)];
    let mut pipeline = Vec::new();
    for (name, _) in cases {
        let query = query(name, RecordType::A).to_vec().unwrap();
        pipeline.extend((query.len() as u16).to_be_bytes());
        pipeline.extend(query);
    }
    stream.write_all(&pipeline).await.unwrap();

    for (name, count) in cases {
        let mut reply = vec![0; timeout(DEADLINE, stream.read_u16()).await.unwrap().unwrap().into()];
        timeout(DEADLINE, stream.read_exact(&mut reply)).await.unwrap().unwrap();
        let reply = Message::from_vec(&reply).unwrap();
        assert_eq!((reply.queries[0].name.to_ascii().as_str(), reply.answers.len()), (name, count));
    }
}

#[tokio::test]
async fn a_port_is_refused_with_advice_until_its_holders_stop() {
    let server = bind();
    let address = server.address();
    let stop = CancellationToken::new();
    let running = tokio::spawn(server.run(Authority::default(), stop.clone()));
    let assert_taken = |protocol: &str| {
        let message = Server::bind(address).unwrap_err().to_string();
        for part in [&address.to_string(), protocol, "taken", "--dns-listen"] {
            assert!(message.contains(part), "{message}");
        }
    };
    assert_taken("TCP");

    stop.cancel();
    timeout(DEADLINE, running).await.unwrap().unwrap();
    let holder = UdpSocket::bind(address).await.unwrap();
    assert_taken("UDP");

    drop(holder);
    Server::bind(address).unwrap();
}

#[tokio::test]
async fn a_network_over_its_rate_is_sent_to_tcp_which_is_not_limited() {
    let authority = Authority::new(&Settings { rate_limit: NonZeroU32::new(5), geoip: None }).unwrap();
    authority.serve(answers().table().clone(), WallTime::default);
    let address = start(&authority);
    let question = query("web.global.test.", RecordType::A).to_vec().unwrap();
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    for _ in 0..100 {
        socket.send_to(&question, address).await.unwrap();
    }
    let mut reply = [0; 512];
    let mut whole = 0;
    loop {
        let length = timeout(DEADLINE, socket.recv(&mut reply)).await.unwrap().unwrap();
        if Message::from_vec(&reply[..length]).unwrap().truncation {
            break;
        }
        whole += 1;
    }
    assert!((5..=10).contains(&whole), "{whole} whole answers, in one second or across two");

    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(&[&(question.len() as u16).to_be_bytes(), &question[..]].concat()).await.unwrap();
    let mut reply = vec![0; timeout(DEADLINE, stream.read_u16()).await.unwrap().unwrap().into()];
    stream.read_exact(&mut reply).await.unwrap();
    assert_eq!(Message::from_vec(&reply).unwrap().answers.len(), 2);
}
