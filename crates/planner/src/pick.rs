//! Picks the clusters with the best ranks. A fleet may have a thousand without a site, so those are looked
//! at only when one of them could win, and only the most preferred are asked for their rank.

use std::collections::BTreeSet;

use outrigger_model::{ClusterName, Member};

use crate::{context::Context, crowding::Crowding};

/// Lower is better: the rank, the sites in its region and in its zone, and the preference.
type Score<Weighed> = (Weighed, u32, u32, (usize, u64));

pub struct Contest<'a, 'b, Rank, Weighed> {
    pub context: &'b Context<'a>,
    /// The few that may have a better rank than `best_of_others`.
    pub known: BTreeSet<&'b ClusterName>,
    pub best_of_others: Rank,
    /// Of an eligible cluster.
    pub rank_of: &'b dyn Fn(&ClusterName, &Member) -> Option<Rank>,
    /// Weighs a rank against sharing a region.
    pub weigh: fn(Rank, bool) -> Weighed,
}

impl<'a, Rank: Copy, Weighed: Ord> Contest<'a, '_, Rank, Weighed> {
    /// Among equals the emptier region wins, then the emptier zone.
    pub fn pick(&self, count: usize, crowding: &mut Crowding<'a>) -> BTreeSet<ClusterName> {
        let mut picked = BTreeSet::new();
        while picked.len() < count
            && let Some((cluster, member)) = self.best(&picked, crowding)
        {
            crowding.add(member);
            picked.insert(cluster.clone());
        }
        picked
    }

    fn best(
        &self,
        picked: &BTreeSet<ClusterName>,
        crowding: &Crowding<'a>,
    ) -> Option<(&'a ClusterName, &'a Member)> {
        let (context, placement) = (self.context, &self.context.app.spec.placement);
        let score = |rank, cluster: &ClusterName, member: &'a Member| {
            let (in_region, in_zone) = crowding.around(member);
            ((self.weigh)(rank, in_region > 0), in_region, in_zone, context.preference(cluster))
        };
        let entry = |(cluster, member): (&'a ClusterName, &'a Member)| {
            let may_enter = !picked.contains(cluster) && crowding.allows(member, placement.spread);
            let rank = may_enter.then(|| (self.rank_of)(cluster, member))??;
            Some((score(rank, cluster, member), (cluster, member)))
        };
        let known = self.known.iter().filter_map(|cluster| entry(context.member(cluster)?));
        let mut best = known.min_by(|(one, _), (other, _)| one.cmp(other));
        let ideal = || (self.weigh)(self.best_of_others, false);
        if best.as_ref().is_some_and(|((weighed, ..), _)| *weighed < ideal()) {
            return best.map(|(_, winner)| winner);
        }
        let named = placement.prefer.iter().filter_map(|cluster| entry(context.member(cluster)?));
        best = best.into_iter().chain(named).min_by(|(one, _), (other, _)| one.cmp(other));
        // Those that are left come after every one that `prefer` names.
        if best.as_ref().is_some_and(|(score, _)| *score < (ideal(), 0, 0, (usize::MAX, 0))) {
            return best.map(|(_, winner)| winner);
        }
        // Once only the hash can do better, nothing else need be looked at for most clusters.
        let bar = |best: &Option<(Score<Weighed>, _)>| match best {
            Some(((weighed, 0, 0, (_, spread)), _)) if *weighed == ideal() => *spread,
            _ => u64::MAX,
        };
        let mut highest = bar(&best);
        for (cluster, member) in &context.inputs.fleet.members {
            let could_win = context.spread(cluster) <= highest
                && best
                    .as_ref()
                    .is_none_or(|(to_beat, _)| score(self.best_of_others, cluster, member) < *to_beat);
            if could_win && context.app.selects(cluster, member) {
                let better = |(score, _): &(_, _)| best.as_ref().is_none_or(|(to_beat, _)| score < to_beat);
                best = entry((cluster, member)).filter(better).or(best);
                highest = bar(&best);
            }
        }
        best.map(|(_, winner)| winner)
    }
}
