//! A hub that cannot start says why, and leaves its data as it was.

use std::{
    fs,
    net::{TcpListener, UdpSocket},
};

use crate::harness::{EU, Fleet, US, eventually};

#[tokio::test]
async fn each_obstacle_is_named_and_nothing_is_lost() {
    let mut fleet = Fleet::with_hubs(&[EU]).await;
    fleet.cli("cluster token kept").await.ok();
    let hub = fleet.hub_arguments(EU);
    let elsewhere =
        "hub run --identity credentials/hubs/eu.yaml --listen 127.0.0.1:0 --dns-listen 127.0.0.1:0";
    fleet.cli(&format!("{elsewhere} --data-dir hub-eu")).await.fails_with(&["hub-eu", "in use"]);
    fleet.stop("hub-eu").await;
    let start = async |data_dir| fleet.cli(&format!("{hub} --data-dir {data_dir}")).await;

    let taken = TcpListener::bind(fleet.grpc(EU)).unwrap();
    start("hub-eu").await.fails_with(&[&fleet.grpc(EU).to_string(), "in use"]);
    drop(taken);
    let taken = UdpSocket::bind(fleet.dns(EU)).unwrap();
    start("hub-eu").await.fails_with(&[&fleet.dns(EU).to_string(), "in use"]);
    drop(taken);

    // Permissions would not stop root.
    start("source/zone.yaml/data").await.fails_with(&["source/zone.yaml/data", "Not a directory"]);

    let log = fleet.path("hub-eu/raft.redb");
    let intact = fs::read(&log).unwrap();
    for damaged in [Vec::new(), intact[..intact.len() / 3].to_vec(), vec![0x5a; intact.len()]] {
        fs::write(&log, &damaged).unwrap();
        start("hub-eu").await.fails_with(&["hub-eu", "damaged"]);
        assert!(
            fs::read(&log).unwrap() == damaged,
            "the damaged file of {} bytes was changed",
            damaged.len()
        );
    }
    fs::write(&log, intact).unwrap();

    fleet.cli(&format!("init --dir other --hub us={}", fleet.grpc(US))).await.ok();
    let other = elsewhere.replace("credentials/hubs/eu.yaml", "other/hubs/us.yaml");
    fleet.cli(&format!("{other} --data-dir hub-eu")).await.fails_with(&["hub-eu", "belongs to"]);

    fleet.start_hub(EU, "");
    eventually("the hub to lead again", async || fleet.status(EU).await).await;
    assert_eq!(fleet.events(EU, "TokenIssued").await.unwrap(), ["kept"]);
}

#[tokio::test]
async fn the_cli_says_which_hub_is_missing_and_what_to_do_before_the_bootstrap() {
    let mut fleet = Fleet::init(&[EU, US]).await;
    fleet.start_hub(EU, "");
    eventually("the hub to listen", async || fleet.describe(EU).await).await;
    fleet.cli("status").await.fails_with(&["eu: it waits for `outrigger hub bootstrap`", "us: ", "refused"]);
    fleet.cli("hub bootstrap --timeout 1s").await.fails_with(&["hub us", &fleet.grpc(US).to_string()]);
    assert_eq!(fleet.describe(EU).await.unwrap().founding, None);
}

#[tokio::test]
async fn the_cli_dials_a_silent_hub_again_before_it_gives_up() {
    let fleet = Fleet::init(&[EU]).await;
    let silent = TcpListener::bind(fleet.grpc(EU)).unwrap();
    fleet.cli("freeze").await.fails_with(&["no hub could answer", "eu: no answer within"]);
    silent.set_nonblocking(true).unwrap();
    assert!(silent.incoming().map_while(Result::ok).count() >= 2);
}
