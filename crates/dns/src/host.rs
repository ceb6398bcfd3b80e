//! One name's address records, encoded ahead for every answer that its policy can give.

use std::{collections::BTreeSet, net::IpAddr};

use outrigger_model::Area;
use outrigger_model::traffic::{Choice, Policy, Record};

pub const A: u16 = 1;
pub const AAAA: u16 = 28;
/// A pointer to the question's name, which so keeps its case in the answer.
pub const AS_ASKED: [u8; 2] = [0xc0, 12];
/// Resolvers read anything larger as zero (RFC 2181).
const MAX_TTL: u64 = i32::MAX as u64;

#[derive(Debug, Default, PartialEq)]
pub struct Records {
    pub count: u16,
    pub bytes: Vec<u8>,
}

impl Records {
    pub fn add(&mut self, owner: &[u8], kind: u16, ttl: u32, data: &[u8]) {
        let length = (data.len() as u16).to_be_bytes();
        self.bytes.extend([owner, &kind.to_be_bytes(), &[0, 1], &ttl.to_be_bytes(), &length, data].concat());
        self.count = self.count.saturating_add(1);
    }

    pub fn add_addresses(&mut self, owner: &[u8], ttl: u32, addresses: &BTreeSet<IpAddr>) {
        for address in addresses {
            match address {
                IpAddr::V4(address) => self.add(owner, A, ttl, &address.octets()),
                IpAddr::V6(address) => self.add(owner, AAAA, ttl, &address.octets()),
            }
        }
    }
}

pub fn ttl_of(record: &Record) -> u32 {
    record.ttl.as_secs().min(MAX_TTL) as u32
}

/// Each answer, with the highest draw that gives it.
#[derive(Debug, PartialEq)]
struct WeightedChoice(Vec<(u32, Records)>);

impl WeightedChoice {
    fn new(choices: Vec<Choice>, ttl: u32) -> Self {
        let mut sum = 0.0;
        let tickets = choices.into_iter().map(|(share, addresses)| {
            let mut records = Records::default();
            records.add_addresses(&AS_ASKED, ttl, &addresses);
            sum += share;
            ((sum * f64::from(u32::MAX)) as u32, records)
        });
        Self(tickets.collect())
    }
}

#[derive(Debug)]
pub struct Family {
    /// The first is for clients in no area.
    lotteries: Vec<WeightedChoice>,
    /// Each area's place among those. Empty if where a client is makes no difference.
    by_area: Vec<u16>,
}

impl Family {
    fn new(record: &Record, is_v4: bool, areas: &[Area]) -> Self {
        let weighted_choice = |nearest| WeightedChoice::new(record.choices(is_v4, nearest), ttl_of(record));
        let (mut lotteries, mut by_area) = (vec![weighted_choice(&[])], Vec::new());
        for area in areas.iter().filter(|_| matches!(record.policy, Policy::Nearest(_))) {
            let own = weighted_choice(&area.regions);
            let place = lotteries.iter().position(|known| *known == own).unwrap_or(lotteries.len());
            lotteries.extend((place == lotteries.len()).then_some(own));
            by_area.push(place as u16);
        }
        if lotteries.len() == 1 {
            by_area.clear();
        }
        Self { lotteries, by_area }
    }

    pub fn depends_on_area(&self) -> bool {
        !self.by_area.is_empty()
    }

    /// `None` if the name has no address of this family.
    pub fn pick(&self, area: Option<u16>, draw: u32) -> Option<&Records> {
        let place =
            area.and_then(|area| self.by_area.get(usize::from(area))).map_or(0, |place| usize::from(*place));
        let tickets = &self.lotteries.get(place)?.0;
        tickets.iter().find(|(highest, _)| draw <= *highest).or(tickets.last()).map(|(_, records)| records)
    }
}

#[derive(Debug)]
pub struct Host {
    /// When false it is declared and has no address yet.
    pub is_served: bool,
    pub v4: Family,
    pub v6: Family,
}

impl Host {
    pub fn new(record: &Record, areas: &[Area]) -> Self {
        let [v4, v6] = [true, false].map(|is_v4| Family::new(record, is_v4, areas));
        Self { is_served: !record.targets.is_empty(), v4, v6 }
    }
}
