//! What is lost if a site takes over, and whether that is acceptable.

use std::{collections::BTreeSet, fmt, time::Duration};

use outrigger_model::{
    Backup, Bug, ClusterName, DataKind, DataRecord, HOW_TO_LET_DATA_MOVE, Hook, WallTime, listed,
};

use super::{Data, policy::Replication};

/// Longer than it takes to find a site lost, with an election.
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);

/// From the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Nothing,
    /// The writes of this long before clients stopped reaching the current copy.
    UpTo(Duration),
    Unknown,
    Everything,
}

/// Where the site gets its data from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// It has the copy that clients last wrote to.
    Itself,
    /// The app has no data in its sites.
    Elsewhere,
    Replica,
    Backup(String),
    /// One that is yet to be taken, once the writer has been demoted.
    FinalBackup,
    /// It starts with whatever its own volumes hold.
    None,
}

impl Source {
    /// The site has the data already, or needs none. That loses less than a backup does.
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Itself | Self::Elsewhere | Self::Replica)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Takeover {
    pub source: Source,
    pub loss: Loss,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Terms {
    /// The current copy works, so nothing need be lost. Otherwise, what the app has declared may be.
    pub is_planned: bool,
    pub accepts_any_loss: bool,
}

impl Terms {
    pub const UNATTENDED: Self = Self { is_planned: false, accepts_any_loss: false };
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    /// It holds no time, since a change of a status is a commit.
    pub cause: String,
    /// The site may yet start or catch up.
    pub is_temporary: bool,
}

impl Refusal {
    fn lasting(cause: String) -> Self {
        Self { cause, is_temporary: false }
    }

    fn temporary(cause: String) -> Self {
        Self { cause, is_temporary: true }
    }
}

/// A copy that a site could take over from, and why not unattended, if not.
struct Candidate {
    takeover: Takeover,
    objection: Option<Refusal>,
}

fn lossless(source: Source) -> Takeover {
    Takeover { source, loss: Loss::Nothing }
}

impl Data<'_> {
    /// What is lost if the cluster takes over, or why that is more than the terms allow.
    pub fn takeover(&self, cluster: &ClusterName, terms: Terms) -> Result<Takeover, Refusal> {
        if let Some(ordered) =
            self.app.plan.lifecycle.restore.as_ref().filter(|_| self.app.spec.single_writer.is_some())
        {
            return Ok(Takeover { source: Source::Backup(ordered.backup.clone()), loss: Loss::Unknown });
        }
        let Some(record) = &self.record else { return Ok(lossless(Source::Elsewhere)) };
        // One of several active sites that replicate to each other has only what has reached it.
        let is_whole = record.current.len() == 1 || self.policy.replication != Replication::EverySite;
        if (record.current.contains(cluster) && is_whole) || record.previous.as_ref() == Some(cluster) {
            return Ok(lossless(Source::Itself));
        }
        if !self.policy.has_data {
            return Ok(lossless(Source::Elsewhere));
        }
        if let Some(backup) = record.final_backup.as_ref().filter(|_| self.policy.can_restore) {
            return Ok(lossless(Source::Backup(backup.clone())));
        }
        let accepts_any_loss = terms.accepts_any_loss || self.is_disposable();
        if terms.is_planned {
            let planned = self.without_loss(record, cluster);
            if planned.is_ok() || !accepts_any_loss {
                return planned;
            }
        }
        let candidates = [self.replica_in(record, cluster), self.newest_backup(record)];
        let acceptable = candidates.iter().flatten().find(|candidate| candidate.objection.is_none());
        if let Some(candidate) = acceptable {
            return Ok(candidate.takeover.clone());
        }
        if accepts_any_loss {
            let takeovers = candidates.into_iter().flatten().map(|candidate| candidate.takeover);
            let least_bad = takeovers.min_by_key(|takeover| takeover.loss);
            return Ok(least_bad.unwrap_or(Takeover { source: Source::None, loss: Loss::Everything }));
        }
        let objections = candidates.into_iter().flatten().filter_map(|candidate| candidate.objection);
        let causes = Vec::from_iter(objections.map(|objection| objection.cause));
        if causes.is_empty() {
            return Err(Refusal::lasting(self.no_copy(record, cluster)));
        }
        Err(Refusal::lasting(causes.join(", and ")))
    }

    fn without_loss(&self, record: &DataRecord, cluster: &ClusterName) -> Result<Takeover, Refusal> {
        let by_replica = self.replica_without_loss(record, cluster);
        let can_back_up = self.app.spec.single_writer.is_some()
            && self.policy.can_restore
            && self.app.spec.hooks.contains_key(&Hook::Backup);
        // A replica that is only starting is worth the wait: a backup and its restore stop the writes for longer.
        if !can_back_up || by_replica.as_ref().err().is_none_or(|refusal| refusal.is_temporary) {
            return by_replica;
        }
        if self.app.plan.lifecycle.writer_lease.as_ref().is_some_and(|writer| writer.may_write()) {
            return Ok(lossless(Source::FinalBackup));
        }
        Err(Refusal::temporary(format!(
            "{cluster} cannot take over without losing writes: no backup holds all that {} accepted",
            listed(&record.current)
        )))
    }

    fn replica_without_loss(&self, record: &DataRecord, cluster: &ClusterName) -> Result<Takeover, Refusal> {
        let spec = &self.app.spec;
        let has_lag_hook = spec.hooks.contains_key(&Hook::Lag);
        if self.policy.replication == Replication::None {
            return Err(Refusal::lasting(self.no_lossless_move(record, cluster)));
        }
        // The hook runs once the old writer has stopped, and must find that the replica has all.
        let can_prove = has_lag_hook || spec.hooks.contains_key(&Hook::Verify);
        let takes_users_word = self.app.data_kind() == Some(DataKind::Replicated) || !self.fleet.keeps_data();
        if !can_prove && !takes_users_word {
            return Err(Refusal::lasting(format!(
                "nothing would show that the replica in {cluster} has the last writes; add spec.hooks.verify or \
                 spec.hooks.lag, or set spec.data to Replicated"
            )));
        }
        let Some(Candidate { objection, .. }) = self.replica_in(record, cluster) else {
            return Err(Refusal::temporary(format!("{cluster} has no replica yet")));
        };
        if let Some(objection) = objection {
            return Err(objection);
        }
        // With no single writer to stop first, only a copy that has caught up in full will do.
        let lag = record.replicas.get(cluster).and_then(|replica| replica.lag);
        if spec.single_writer.is_none() && has_lag_hook && lag.is_some_and(|lag| !lag.behind.is_zero()) {
            return Err(Refusal::temporary(format!(
                "the move waits for the lag hook to answer 0 in {cluster}"
            )));
        }
        Ok(lossless(Source::Replica))
    }

    fn replica_in(&self, record: &DataRecord, cluster: &ClusterName) -> Option<Candidate> {
        let spec = &self.app.spec;
        let is_measured = spec.hooks.contains_key(&Hook::Lag);
        let replica = record.replicas.get(cluster);
        let candidate = |loss, objection| {
            Some(Candidate { takeover: Takeover { source: Source::Replica, loss }, objection })
        };
        match self.policy.replication {
            Replication::None => return None,
            Replication::DatabaseReplicas if replica.is_none() => return None,
            _ if !is_measured => return candidate(Loss::Unknown, None),
            _ => {}
        }
        let lag = replica.and_then(|replica| replica.lag);
        let loss = lag.map_or(Loss::Unknown, |lag| Loss::UpTo(lag.behind + self.age(record, lag.time)));
        let is_recent =
            lag.is_some_and(|lag| !self.is_older(self.age(record, lag.time), spec.lag_answer_lifetime()));
        let failure = replica.and_then(|replica| replica.failure.as_ref());
        let objection = match (lag, failure) {
            _ if Bug::IgnoreLag.is_on() => None,
            (Some(lag), _) if lag.behind > spec.max_lag() => Some(Refusal::lasting(format!(
                "the lag of the replica in {cluster} is {:?}, which is over maxLag ({:?})",
                lag.behind,
                spec.max_lag()
            ))),
            _ if is_recent => None,
            (_, Some(failure)) => Some(Refusal::lasting(format!(
                "the lag of the replica in {cluster} is unknown: the lag hook fails there ({failure})"
            ))),
            (_, None) => Some(Refusal::temporary(format!(
                "the lag of the replica in {cluster} is unknown: the lag hook has no recent answer"
            ))),
        };
        candidate(loss, objection)
    }

    fn newest_backup(&self, record: &DataRecord) -> Option<Candidate> {
        let backup = self.app.plan.newest_backup(Backup::is_usable).filter(|_| self.policy.can_restore)?;
        let (age, max_age) = (self.age(record, backup.asked), self.app.spec.max_backup_age());
        let mut objection = None;
        if self.is_older(age, max_age) && self.fleet.keeps_data() {
            let cause =
                format!("the newest backup, {}, is older than backups.maxAge ({max_age:?})", backup.name);
            objection = Some(Refusal::lasting(cause));
        }
        let takeover = Takeover { source: Source::Backup(backup.name.clone()), loss: Loss::UpTo(age) };
        Some(Candidate { takeover, objection })
    }

    /// A loss takes some seconds to be found, and the backup must still be young enough then.
    pub fn imminent_expiry(&self, takeover: &Takeover) -> Option<String> {
        let (Source::Backup(name), Loss::UpTo(age)) = (&takeover.source, takeover.loss) else { return None };
        let max_age = self.app.spec.max_backup_age();
        let margin = EXPIRY_MARGIN.min(max_age / 4);
        if !self.is_older(age + margin, max_age) || !self.fleet.keeps_data() || self.is_disposable() {
            return None;
        }
        Some(format!("the newest backup, {name}, is about to be older than backups.maxAge ({max_age:?})"))
    }

    fn is_older(&self, age: Duration, limit: Duration) -> bool {
        // A copy ages only while clients write to the current one.
        if self.record.as_ref().is_some_and(|record| record.unserved_since.is_some()) {
            return age > limit;
        }
        self.clock.has_lasted(age, limit + Duration::from_millis(1))
    }

    /// For how long clients may have written since that time.
    fn age(&self, record: &DataRecord, time: WallTime) -> Duration {
        // A time in the future came from a clock that was wrong, and must not make an old copy look new.
        let in_the_future = time.since(self.now);
        record.unserved_since.unwrap_or(self.now).since(time).max(in_the_future)
    }

    fn no_copy(&self, record: &DataRecord, cluster: &ClusterName) -> String {
        if self.is_local() {
            return self.only_copy(record);
        }
        format!("{cluster} cannot take over: it has no replica, and there is no backup to restore")
    }

    fn no_lossless_move(&self, record: &DataRecord, cluster: &ClusterName) -> String {
        if self.is_local() {
            return self.only_copy(record);
        }
        let remedy = match self.app.spec.single_writer {
            Some(_) => "add spec.hooks.backup",
            None => "set spec.singleWriter, so that the writes stop before a last backup",
        };
        format!("{cluster} cannot take over without losing the writes since the newest backup; {remedy}")
    }

    /// Why an app whose sites each have their own data cannot move, and what to declare.
    pub fn only_copy(&self, record: &DataRecord) -> String {
        if record.current.is_empty() {
            return "its data was in a cluster that has been forgotten".to_owned();
        }
        let declared = self.fleet.contents_of(self.app).flat_map(|contents| &contents.pvcs);
        let pvcs = BTreeSet::from_iter(declared.chain(&record.operator_pvcs));
        format!(
            "its data (PVC {}) is only in {}, and traffic stays with it; {HOW_TO_LET_DATA_MOVE}",
            listed(pvcs),
            listed(&record.current)
        )
    }

    /// What a failover to the cluster may lose, by the app's own limits. Unlike [`Takeover`]'s words, these do
    /// not change as time passes.
    pub fn describe_limit(&self, cluster: &ClusterName, takeover: &Takeover) -> Option<String> {
        let spec = &self.app.spec;
        let limit = match (&takeover.source, takeover.loss) {
            (_, Loss::Nothing) => return None,
            (Source::Replica, Loss::UpTo(_)) => {
                format!("from a replica whose lag is within {:?}", spec.max_lag())
            }
            (Source::Backup(_), Loss::UpTo(_)) => {
                format!("from a backup no older than {:?}", spec.max_backup_age())
            }
            _ => takeover.to_string(),
        };
        Some(format!("{cluster} would take over {limit}"))
    }
}

/// Follows "would take over" or "took over".
impl fmt::Display for Takeover {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Itself | Source::Elsewhere => formatter.write_str("as it is")?,
            Source::Replica => formatter.write_str("from its replica")?,
            Source::Backup(name) => write!(formatter, "from backup {name}")?,
            Source::FinalBackup => formatter.write_str("from a last backup")?,
            Source::None => formatter.write_str("with what its own volumes hold")?,
        }
        match self.loss {
            Loss::Nothing => formatter.write_str(", losing nothing"),
            Loss::UpTo(span) => {
                write!(formatter, ", losing up to {:.0}s of writes", span.as_secs_f64().ceil())
            }
            Loss::Unknown if self.source == Source::Replica => {
                formatter.write_str("; the loss is unknown, since no lag hook has measured it")
            }
            Loss::Unknown => formatter.write_str("; the loss is unknown"),
            Loss::Everything => formatter.write_str(", losing all the data"),
        }
    }
}
