//! How often each thing happened. A batch in which one never did has not tested it.

macro_rules! counts {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Count { $($variant),* }

        impl Count {
            pub const ALL: &[(Count, &str)] = &[$((Count::$variant, $name)),*];
        }
    };
}

counts! {
    ThreeHubs "fleets of 3 hubs",
    FiveHubs "fleets of 5 hubs",
    DefaultBatch "fleets with the default batch",
    SmallBatch "fleets with a batch of one or two apps",
    WorkDelta "deltas of work",
    ReportDelta "deltas of reports",
    UpstreamSwitch "subscriptions changed",
    PartialRound "rounds that left apps for the next",
    GatheredDispatch "dispatches of several entries",
    LateHub "late hubs that were waited for",
    HubCrash "hub crashes",
    AllHubsCrash "crashes of all hubs at once",
    AgentCrash "agent crashes",
    RegionLoss "regions lost",
    LostWrite "unsynced writes lost or torn",
    FailedSync "failed syncs",
    FullDisk "writes to a full disk",
    Isolation "regions cut off",
    OneWayPartition "one-way partitions",
    PartialPartition "partial partitions",
    Delayed "messages delayed",
    Lost "messages lost",
    Duplicated "messages duplicated",
    Reordered "messages reordered",
    Pause "pauses",
    Drift "drifting clocks",
    ApiOutage "API server outages",
    DoorOutage "front door outages",
    AppCrash "app crashes",
    Flap "flapping apps",
    Crowding "crowded clusters",
    Quota "quotas that admit no pod",
    BadCertificate "bad certificates",
    NoBackend "backends with no endpoint",
    Edit "edits",
    Order "moves ordered",
    Control "controls",
    Flood "orders and edits in a tenant's flood",
    Concurrent "concurrent edits and orders",
    Refusal "orders refused",
    UnfitTarget "moves refused for a fault of the target",
    ForcedMove "moves ordered by force",
    Retry "rollouts retried",
    DiskLost "hubs that lost their disk",
    HubRetired "running hubs removed",
    HubPromoted "learners given a vote",
    Restore "restores completed",
    MoveRecovered "moves since a backup recovered",
    Election "elections",
    Compaction "compactions finished",
    Snapshot "snapshots sent",
    Failover "failovers",
    TimedFailover "failovers held to the bound",
    PlannedMove "planned moves",
    BackendHandover "moves from a site that lacks a backend",
    UpdateHandover "moves before a Recreate update",
    ShiftStep "steps of a shift",
    Removal "sites removed",
    TightFit "sites started in a crowded cluster",
    Rollout "rollouts completed",
    Halt "rollouts halted",
    Fallback "standbys taken back from a halted revision",
    Rollback "rollbacks",
    LeaseEnded "writers killed by their guards",
    WriterStopped "writers seen to stop",
    LeaseWait "leases waited out",
    BrokenReplication "replicas that broke",
    BackupOutage "outages of the backup store",
    LosslessMove "moves of data that lost nothing",
    DeclaredLoss "failovers that lost what the app accepts",
    AcceptedLoss "losses that a person accepted",
    DeclaredAgain "apps declared again with their data",
    CronHandover "sites given the CronJobs",
    LateRun "scheduled times that ran late",
    MissedTime "alerts of missed times",
    ReadyWarm "ready apps that a running site took over",
    ReadyCold "ready apps that started cold",
    ReadyWithData "ready apps that moved with their data",
    ReadyUntouched "ready apps that lost a region with no traffic",
    NotReady "apps that were not ready before a loss",
    Forecast "answers of whatif held to FailoverReady",
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Counts([u64; Count::ALL.len()]);

impl Default for Counts {
    fn default() -> Self {
        Self([0; Count::ALL.len()])
    }
}

impl Counts {
    pub fn note(&mut self, count: Count) {
        self.0[count as usize] += 1;
    }

    pub fn add(&mut self, other: &Counts) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, more)| *sum += more);
    }

    pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
        Count::ALL.iter().map(|(count, name)| (*name, self.0[*count as usize]))
    }
}
