//! The mixed scenario's faults. One counts as having occurred only if it met a call or a process.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    RollingReplacement,
    Kill,
    HalfFilledCache,
    PausedLeader,
    ApiServerRestart,
    FrozenApiServer,
    FullEtcd,
    SlowAnswers,
    CompactedHistory,
    Throttling,
    ServerErrors,
    LostReply,
    CutWatch,
    SilentConnection,
    SilentForGood,
    LaggingWatch,
    RemovedCrd,
    RevokedPermission,
    RotatedToken,
    RevokedToken,
    RecreatedObject,
    RacingWriter,
}

impl Fault {
    /// Those that hit one controller, and end.
    pub(super) const TRANSIENT: [Self; 14] = [
        Self::Kill,
        Self::HalfFilledCache,
        Self::PausedLeader,
        Self::CompactedHistory,
        Self::Throttling,
        Self::ServerErrors,
        Self::LostReply,
        Self::SlowAnswers,
        Self::CutWatch,
        Self::SilentConnection,
        Self::LaggingWatch,
        Self::RemovedCrd,
        Self::RevokedPermission,
        Self::RacingWriter,
    ];

    pub(super) fn all() -> impl Iterator<Item = Self> {
        Self::TRANSIENT.into_iter().chain([
            Self::RollingReplacement,
            Self::ApiServerRestart,
            Self::FrozenApiServer,
            Self::FullEtcd,
            Self::SilentForGood,
            Self::RotatedToken,
            Self::RevokedToken,
            Self::RecreatedObject,
        ])
    }
}
