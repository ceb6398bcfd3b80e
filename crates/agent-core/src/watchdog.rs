//! When an agent gives up on a hub that has gone quiet, and when it dials again.

use std::time::Duration;

use outrigger_model::{
    Moment,
    timers::{HUB_LATENESS, STREAM_OPEN},
};

/// For a session that follows a silent one. A hub that is merely busy would never catch up if the whole fleet kept
/// hanging up and shaking hands again.
const SECOND_SILENCE: Duration = Duration::from_secs(5);
const PATIENT_FOR: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Eq)]
pub enum Silence {
    /// Turn to the other hubs, but keep the connection until the new deadline.
    Late,
    HangUp,
}

/// One for each hub. It outlasts the sessions.
#[derive(Debug, Default)]
pub struct Watchdog {
    last_message: Moment,
    deadline: Moment,
    patient_until: Moment,
    pause: Duration,
}

impl Watchdog {
    pub fn dial(&mut self, now: Moment) {
        self.last_message = now;
        self.deadline = now + STREAM_OPEN;
    }

    /// The hub has sent a message, and will send the next within `heartbeat`.
    pub fn hear(&mut self, heartbeat: Duration, now: Moment) {
        self.last_message = now;
        self.deadline = now + heartbeat + HUB_LATENESS;
        self.pause = Duration::ZERO;
    }

    pub fn deadline(&self) -> Moment {
        self.deadline
    }

    /// Call it when the deadline has passed.
    pub fn expire(&mut self, now: Moment) -> Silence {
        let last_chance = self.last_message + SECOND_SILENCE;
        if now < self.patient_until && now < last_chance {
            self.deadline = last_chance;
            return Silence::Late;
        }
        self.patient_until = now + PATIENT_FOR;
        Silence::HangUp
    }

    /// The pause before the next try. `random` is from 0 to 1, so that agents that failed together return apart.
    pub fn pause_after_failure(&mut self, random: f64) -> Duration {
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.pause.mul_f64(1.0 - random / 4.0)
    }
}
