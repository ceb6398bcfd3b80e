//! The guard as a process, against a relay on loopback. The chaos suite runs it as process 1.
#![cfg(target_os = "linux")]

use std::{
    io::{BufRead, BufReader, Read},
    net::UdpSocket,
    process::{Child, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use outrigger_guard::{APP_VARIABLE, KEY_VARIABLE, RELAY_VARIABLE, Request, TOKEN_VARIABLE};

const LONG: Duration = Duration::from_secs(60);

struct Guard {
    process: Child,
    output: BufReader<ChildStdout>,
    relay: UdpSocket,
}

impl Guard {
    fn around(command: &[&str]) -> Self {
        let relay = UdpSocket::bind("127.0.0.1:0").unwrap();
        relay.set_read_timeout(Some(LONG)).unwrap();
        let address = relay.local_addr().unwrap().to_string();
        let variables =
            [(APP_VARIABLE, "a/b"), (KEY_VARIABLE, "key"), (TOKEN_VARIABLE, "7"), (RELAY_VARIABLE, &address)];
        let mut guard = Command::new(env!("CARGO_BIN_EXE_outrigger-guard"));
        let mut process = guard.args(command).envs(variables).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(process.stdout.take().unwrap()), process, relay }
    }

    fn leased(script: &str, lease: Duration) -> Self {
        let guard = Self::around(&["sh", "-c", script]);
        guard.answer(lease, "key");
        guard
    }

    fn answer(&self, lease: Duration, key: &str) {
        let mut message = [0; 512];
        let (length, from) = self.relay.recv_from(&mut message).unwrap();
        self.relay
            .send_to(&Request::open(&message[..length], "key").unwrap().grant(lease, key), from)
            .unwrap();
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.trim().to_owned()
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id().cast_signed()), signal).unwrap();
    }

    /// Returns only once every process that holds its output is gone.
    fn end(&mut self) -> (i32, String) {
        let mut rest = String::new();
        self.output.read_to_string(&mut rest).unwrap();
        (self.process.wait().unwrap().code().unwrap(), rest)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn the_writer_gets_its_token_but_not_the_key_and_its_exit_code_is_passed_on() {
    let script = "echo $OUTRIGGER_FENCING_TOKEN $OUTRIGGER_GUARD_KEY; exit 3";
    assert_eq!(Guard::leased(script, LONG).end(), (3, "7\n".into()));
    assert_eq!(Guard::leased("kill -9 $$", LONG).end().0, 137);
    let mut missing = Guard::around(&["/no/such/program"]);
    missing.answer(LONG, "key");
    assert_eq!(missing.end().0, 127);
}

#[test]
fn nothing_starts_on_a_forged_grant_and_a_waiting_guard_can_be_stopped() {
    let mut guard = Guard::around(&["echo", "started"]);
    (0..3).for_each(|_| guard.answer(LONG, "another key"));
    guard.signal(Signal::SIGTERM);
    assert_eq!(guard.end(), (143, String::new()));
}

#[test]
fn the_writer_outlives_a_lease_that_is_renewed_and_dies_with_its_children_when_none_is() {
    let (lease, began) = (Duration::from_secs(3), Instant::now());
    let mut guard = Guard::leased("trap '' TERM; sleep 30 && echo survived & wait", lease);
    while began.elapsed() < lease * 3 / 2 {
        guard.answer(lease, "key");
    }
    assert_eq!(guard.process.try_wait().unwrap(), None);
    assert_eq!(guard.end(), (75, String::new()));
}

#[test]
fn signals_reach_the_writer_and_orphans_are_reaped() {
    let mut guard =
        Guard::leased("trap 'exit 9' TERM; (sleep 0.1 & echo $!); while :; do sleep 0.1; done", LONG);
    let (orphan, began) = (Pid::from_raw(guard.line().parse().unwrap()), Instant::now());
    // A zombie can still be signalled.
    while kill(orphan, None).is_ok() {
        assert!(began.elapsed() < LONG / 2, "the orphan was not reaped");
        std::thread::sleep(Duration::from_millis(20));
    }
    guard.signal(Signal::SIGTERM);
    assert_eq!(guard.end().0, 9);
}
