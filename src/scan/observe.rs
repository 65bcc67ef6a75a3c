//! Looks at the members of rollouts, and at the health of other instances.

use std::collections::BTreeMap;

use futures::future::join_all;
use jiff::Timestamp;

use super::{Reading, Scanner};
use crate::{
    cluster::{Api, Error},
    health::Signals,
    model::{Change, Diagnostic, InstanceId},
    plan::LiveInstance,
    rollout::{Evidence, Look, Member, MemberState, Observation},
};

/// A member, with its object as it has just been read.
pub struct Watched<'a> {
    pub id: &'a InstanceId,
    pub member: &'a Member,
    pub instance: Result<&'a LiveInstance, &'a Error>,
    pub has_row: bool,
    /// See [`crate::rollout::Sample::is_read`].
    pub is_read: bool,
}

/// The signals of each instance, in order.
pub async fn read_signals(
    scanner: &Scanner,
    instances: &[&LiveInstance],
    how: Reading,
) -> Vec<Result<Signals, Diagnostic>> {
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (place, LiveInstance { row, .. }) in instances.iter().enumerate() {
        groups.entry((&row.id.control_plane, &row.id.kind)).or_default().push(place);
    }
    let read = async |places: Vec<usize>| {
        let group: Vec<_> = places.iter().map(|place| instances[*place]).collect();
        let profiled: Vec<_> =
            group.iter().map(|instance| (scanner.planner.profile(&instance.row), *instance)).collect();
        let signals = match scanner.api(&group[0].row.id).await {
            Ok(api) => scanner.signals.read(&api, &profiled, how).await,
            Err(why) => vec![Err(why); places.len()],
        };
        places.into_iter().zip(signals)
    };
    let mut all: Vec<_> = join_all(groups.into_values().map(read)).await.into_iter().flatten().collect();
    all.sort_by_key(|(place, _)| *place);
    all.into_iter().map(|(_, signals)| signals).collect()
}

/// A look at each of these members. `api` is theirs, if they share one.
pub async fn observe(
    scanner: &Scanner,
    api: Option<&Api>,
    watched: &[Watched<'_>],
    how: Reading,
    at: Timestamp,
) -> Vec<Look> {
    let is_there = |watched: &Watched| {
        watched.instance.is_ok_and(|it| it.live.uid == watched.member.write.uid && it.live.deleted_at.is_none())
    };
    let present: Vec<_> = watched.iter().filter(|it| is_there(it)).filter_map(|it| it.instance.ok()).collect();
    let mut signals = read_signals(scanner, &present, how).await.into_iter();
    let is_hopeless = api.is_none_or(Api::is_given_up);

    let planner = &scanner.planner;
    let look = |watched: &Watched| {
        let Watched { id, member, instance, has_row, is_read } = *watched;
        let observation = match (instance, is_there(watched).then(|| signals.next()).flatten()) {
            (Ok(instance), Some(Ok(signals))) => {
                let is_open = matches!(member.state, MemberState::Pending { .. } | MemberState::Failed);
                let evidence = Evidence {
                    profile: planner.profile(&instance.row),
                    live: &instance.live,
                    signals: &signals,
                    is_as_asked: has_row && is_open && planner.is_as_asked(instance, &member.paths()),
                    is_read,
                    secrets: &|| planner.secrets(instance, &Change::default()),
                };
                Observation::of(member, &evidence)
            }
            (_, Some(Err(why))) => {
                Observation::OutOfSight { why: why.message, is_lasting: api.is_some() && is_hopeless }
            }
            (Ok(_) | Err(Error::NotFound), _) => Observation::Deleted,
            (Err(error), _) => {
                let is_lasting = is_hopeless || matches!(error, Error::Forbidden(_));
                Observation::OutOfSight { why: error.diagnostic().message, is_lasting }
            }
        };
        Look { id: id.clone(), write: member.write.at, at, observation }
    };
    watched.iter().map(look).collect()
}
