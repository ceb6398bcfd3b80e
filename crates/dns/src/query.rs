//! Reads a query in place. Nothing in it is trusted, and no compression pointer is ever followed.

use std::net::IpAddr;

/// Room for any real query with its padding. It bounds the memory that a client can make us hold.
pub const MAX_QUERY: usize = 4096;
pub const HEADER: usize = 12;
pub const MAX_NAME: usize = 255;
pub const OPT: u16 = 41;
pub const CLIENT_SUBNET: u16 = 8;

#[derive(Default)]
pub struct Query<'a> {
    /// Its name, type and class as they were sent. Empty unless there is exactly one, and it can be read.
    pub question: &'a [u8],
    pub edns: Option<Edns<'a>>,
    pub is_malformed: bool,
}

pub struct Edns<'a> {
    pub size: u16,
    pub version: u8,
    pub dnssec_ok: bool,
    pub subnet: Option<Subnet<'a>>,
}

/// RFC 7871.
#[derive(Clone, Copy)]
pub struct Subnet<'a> {
    /// The option's data, which the reply repeats with a scope.
    pub bytes: &'a [u8],
    /// `None` when the client gave no bits of it.
    pub address: Option<IpAddr>,
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn number(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes([self.byte()?, self.byte()?]))
    }

    fn counted(&mut self) -> Option<&'a [u8]> {
        let count = self.number()?;
        self.take(count.into())
    }

    /// Returns its length here.
    fn skip_name(&mut self, may_point: bool) -> Option<usize> {
        let before = self.0.len();
        loop {
            match self.byte()? {
                0 => break,
                length @ 1..=63 => _ = self.take(length.into())?,
                0xc0.. if may_point => {
                    self.byte()?;
                    break;
                }
                _ => return None,
            }
        }
        Some(before - self.0.len()).filter(|length| *length <= MAX_NAME)
    }
}

impl<'a> Query<'a> {
    pub fn read(bytes: &'a [u8]) -> Self {
        let mut query = Self::default();
        query.is_malformed = query.fill(bytes).is_none();
        query
    }

    fn fill(&mut self, bytes: &'a [u8]) -> Option<()> {
        let mut reader = Reader(bytes.get(4..)?);
        let [questions, answers, authorities, additionals] = [(); 4].map(|()| reader.number());
        for _ in 0..questions? {
            let length = reader.skip_name(false)?;
            reader.take(4)?;
            if questions == Some(1) {
                self.question = bytes.get(HEADER..HEADER + length + 4)?;
            }
        }
        let others = u32::from(answers?) + u32::from(authorities?);
        for index in 0..others + u32::from(additionals?) {
            let (name, kind, class) = (reader.skip_name(true)?, reader.number()?, reader.number()?);
            let (ttl, data) = (reader.take(4)?, reader.counted()?);
            if kind == OPT {
                // RFC 6891, 6.1.1 and 7: there is at most one, and the FORMERR for a bad one carries an OPT too.
                let edns = Edns { size: class, version: ttl[1], dnssec_ok: ttl[2] & 0x80 != 0, subnet: None };
                let is_valid = self.edns.is_none() && name == 1 && index >= others;
                let edns = self.edns.insert(edns);
                is_valid.then_some(())?;
                // A later version's options may have another form.
                if edns.version == 0 {
                    edns.subnet = subnet_among(Reader(data))?;
                }
            }
        }
        (questions == Some(1)).then_some(())
    }
}

/// `None` if the options are malformed. Those that we do not know are ignored.
fn subnet_among(mut options: Reader<'_>) -> Option<Option<Subnet<'_>>> {
    let mut found = None;
    while !options.0.is_empty() {
        let (code, bytes) = (options.number()?, options.counted()?);
        if code == CLIENT_SUBNET && found.replace(subnet(bytes)?).is_some() {
            return None;
        }
    }
    Some(found)
}

fn subnet(bytes: &[u8]) -> Option<Subnet<'_>> {
    let (&[0, family, bits, _scope], given) = bytes.split_first_chunk()? else { return None };
    let most = match family {
        // Some clients name no family when they give no bits.
        0 => 0,
        1 => 32,
        2 => 128,
        _ => return None,
    };
    let has_stray_bits = bits % 8 != 0 && given.last().is_some_and(|last| last << (bits % 8) != 0);
    if bits > most || given.len() != usize::from(bits.div_ceil(8)) || has_stray_bits {
        return None;
    }
    let mut whole = [0; 16];
    whole[..given.len()].copy_from_slice(given);
    let address = if family == 1 { [whole[0], whole[1], whole[2], whole[3]].into() } else { whole.into() };
    Some(Subnet { bytes, address: (bits > 0).then_some(address) })
}
