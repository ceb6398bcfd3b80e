//! A hash that is the same on every hub and in every release, to spread work without randomness.

/// FNV-1a, then a multiply and shift, since FNV alone orders similar names alike.
pub fn spread(parts: &[impl AsRef<str>]) -> u64 {
    let bytes = parts.iter().flat_map(|part| part.as_ref().bytes().chain([0]));
    let hash = bytes
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    let hash = (hash ^ (hash >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    hash ^ (hash >> 29)
}
