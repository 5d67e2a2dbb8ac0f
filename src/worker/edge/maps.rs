//! Maps for keys that are looked up in about their own order, as the ops of a walk are.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher};

use passwalk::engine::protocol::OpId;
use rustc_hash::FxBuildHasher;

pub type AddressHasher = BuildHasherDefault<Near<6>>;
/// A map whose keys are the addresses of ops, values or blocks.
pub type ByAddress<V> = HashMap<usize, V, AddressHasher>;
pub type ById<V> = HashMap<OpId, V, BuildHasherDefault<Near<0>>>;

/// Keys that are close get buckets that are close, so a large map stays in the cache.
/// Keys that differ only in their lowest `SHIFT` bits share a bucket.
#[derive(Default)]
pub struct Near<const SHIFT: u32>(u64);

/// Longer runs of full buckets would make for long searches where two overlap.
const RUN: u64 = 32;
/// The map tells keys apart by these bits, and picks a bucket by the lowest.
const TAG: u64 = 0x7f << 57;

impl<const SHIFT: u32> Hasher for Near<SHIFT> {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = FxBuildHasher.hash_one((self.0, bytes));
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }

    fn write_usize(&mut self, key: usize) {
        self.0 = key as u64;
    }

    fn finish(&self) -> u64 {
        let place = self.0 >> SHIFT;
        let bucket = FxBuildHasher.hash_one(place / RUN).wrapping_add(place % RUN);
        bucket & !TAG | self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) & TAG
    }
}
