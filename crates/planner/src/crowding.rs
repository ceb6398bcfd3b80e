//! How many of an app's sites each region and zone has been given.

use std::collections::BTreeMap;

use outrigger_model::{Member, Region, Spread};

#[derive(Default)]
pub struct Crowding<'a> {
    regions: BTreeMap<&'a Region, u32>,
    zones: BTreeMap<(&'a Region, &'a str), u32>,
}

impl<'a> Crowding<'a> {
    pub fn add(&mut self, member: &'a Member) {
        *self.regions.entry(&member.region).or_default() += 1;
        if let Some(zone) = &member.zone {
            *self.zones.entry((&member.region, zone)).or_default() += 1;
        }
    }

    /// In the member's region, and in its zone.
    pub fn around(&self, member: &'a Member) -> (u32, u32) {
        let in_zone = member.zone.as_deref().and_then(|zone| self.zones.get(&(&member.region, zone)));
        (self.regions.get(&member.region).copied().unwrap_or(0), in_zone.copied().unwrap_or(0))
    }

    pub fn allows(&self, member: &'a Member, spread: Spread) -> bool {
        let (in_region, in_zone) = self.around(member);
        spread.max_per_region.is_none_or(|most| in_region < most)
            && spread.max_per_zone.is_none_or(|most| in_zone < most)
    }
}
