//! Starts the writer, passes signals on, reaps orphans, and kills everything when the lease ends.

use std::{
    env,
    fs::File,
    io::{ErrorKind, Read},
    os::unix::process::CommandExt,
    process::Command,
    str::FromStr,
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use nix::{
    sys::{
        prctl::set_child_subreaper,
        signal::{Signal, Signal::*, kill, killpg},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};
use outrigger_guard::{APP_VARIABLE, KEY_VARIABLE, Lease, RELAY_VARIABLE, TOKEN_VARIABLE};
use signal_hook::iterator::Signals;

use crate::{
    renew::{keep_renewed, lock, now},
    say,
};

/// `EX_TEMPFAIL`.
const LEASE_ENDED: u8 = 75;
/// A sleep does not count the time that a machine is suspended, so none is longer than this.
const TICK: Duration = Duration::from_millis(50);
const STOPPING: [Signal; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
const OTHERS: [Signal; 7] = [SIGCHLD, SIGUSR1, SIGUSR2, SIGWINCH, SIGCONT, SIGALRM, SIGPWR];

fn variable<T: FromStr>(name: &str) -> Result<T, String> {
    let value = env::var(name).ok().and_then(|text| text.parse().ok());
    value.ok_or_else(|| format!("{name} is not set as Outrigger's agent sets it"))
}

fn random() -> Result<u64, String> {
    let mut bytes = [0; 8];
    let read = File::open("/dev/urandom").and_then(|mut source| source.read_exact(&mut bytes));
    read.map(|()| u64::from_ne_bytes(bytes)).map_err(|error| format!("cannot read /dev/urandom: {error}"))
}

fn listen() -> Result<mpsc::Receiver<Signal>, String> {
    let numbers = STOPPING.into_iter().chain(OTHERS).map(|signal| signal as i32);
    let mut signals = Signals::new(numbers).map_err(|error| format!("cannot handle signals: {error}"))?;
    let (sender, receiver) = mpsc::sync_channel(64);
    thread::spawn(move || {
        signals
            .forever()
            .filter_map(|number| Signal::try_from(number).ok())
            .try_for_each(|signal| sender.send(signal))
    });
    Ok(receiver)
}

/// Returns the exit code.
pub fn run() -> Result<u8, String> {
    let mut arguments = env::args_os().skip(1);
    let program = arguments.next().ok_or("give the writer's command as its arguments")?;
    let (token, relay) = (variable(TOKEN_VARIABLE)?, variable(RELAY_VARIABLE)?);
    let lease = Lease::new(variable(APP_VARIABLE)?, token, variable(KEY_VARIABLE)?, random()?);
    let (lease, signals) = (Arc::new(Mutex::new(lease)), listen()?);
    let renewed = lease.clone();
    thread::spawn(move || keep_renewed(&renewed, relay));
    let remaining = || lock(&lease).remaining(now());

    say(format_args!("waiting for a lease for fencing token {token}, through {relay}"));
    while remaining().is_zero() {
        if let Some(signal) = signals.recv_timeout(TICK / 5).ok().filter(|signal| STOPPING.contains(signal)) {
            return Ok(128 + signal as u8);
        }
    }
    // Process 1 is one already.
    let _ = set_child_subreaper(true);
    let mut command = Command::new(&program);
    command.args(arguments).env_remove(APP_VARIABLE).env_remove(KEY_VARIABLE).env_remove(RELAY_VARIABLE);
    let child = match command.process_group(0).spawn() {
        Ok(child) => Pid::from_raw(child.id().cast_signed()),
        Err(error) => {
            say(format_args!("cannot start {}: {error}", program.display()));
            return Ok(if error.kind() == ErrorKind::NotFound { 127 } else { 126 });
        }
    };
    loop {
        let left = remaining();
        if left.is_zero() {
            kill_all(child);
            say("the lease ran out, so the writer was killed; see `outrigger app explain`");
            return Ok(LEASE_ENDED);
        }
        if let Some(code) = reap(child) {
            kill_all(child);
            return Ok(code);
        }
        if let Some(signal) = signals.recv_timeout(left.min(TICK)).ok().filter(|signal| *signal != SIGCHLD) {
            let _ = kill(child, signal);
        }
    }
}

/// The writer's exit code, once it has one. It is bounded, so that a storm of orphans cannot delay a kill.
fn reap(child: Pid) -> Option<u8> {
    for _ in 0..1024 {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::Exited(pid, code)) if pid == child => return Some(code as u8),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == child => return Some(128 + signal as u8),
            Ok(WaitStatus::StillAlive) | Err(_) => break,
            Ok(_) => {}
        }
    }
    None
}

/// For process 1, that is all else in the container, whatever session it has moved to.
fn kill_all(child: Pid) {
    let _ = match std::process::id() {
        1 => kill(Pid::from_raw(-1), SIGKILL),
        _ => killpg(child, SIGKILL),
    };
}
