//! Notices when a step changes the data of a resource blob, which leaves every op as it was.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::edge::blobs::{for_each_blob, freeze_blobs};
use crate::edge::module::Module;

/// The digest of each blob of a context, by the blob's key.
#[derive(Default)]
pub struct BlobDigests(FxHashMap<usize, Hashed>);

struct Hashed {
    digest: u64,
    /// Where immutable data lies. That memory is never reused, so it need not be hashed again.
    immutable_data: Option<std::ops::Range<*const u8>>,
}

impl BlobDigests {
    /// Blobs that were read from text become immutable, as those from bytecode are already.
    /// Otherwise a model's weights would have to be hashed after every step.
    pub fn of_loaded(module: &Module) -> Self {
        freeze_blobs(module.context);
        let mut digests = Self::default();
        digests.update(module);
        digests
    }

    /// Returns whether a blob has other data than at the last call. A new blob does not count,
    /// since it matters only once an op names it, and that changes the op.
    pub fn update(&mut self, module: &Module) -> bool {
        let mut has_changed = false;
        for_each_blob(module.context, |blob| {
            let immutable_data = (!blob.is_mutable).then_some(blob.data.as_ptr_range());
            let known = self.0.get(&blob.key);
            if blob.is_mutable || known.is_none_or(|known| known.immutable_data != immutable_data) {
                let digest = xxh3_64(blob.data);
                has_changed |= known.is_some_and(|known| known.digest != digest);
                self.0.insert(blob.key, Hashed { digest, immutable_data });
            }
        });
        has_changed
    }
}
