//! The resource blobs of a context, which hold the data of `dense_resource` constants.

use std::ffi::c_void;

use melior::Context;
use mlir_sys::MlirStringRef;

use super::ffi;

pub struct Blob<'a> {
    /// Stands for the blob's name, for as long as the context lives.
    pub key: usize,
    /// Empty if the resource has no data.
    pub data: &'a [u8],
    /// Whether a pass may write to the data. Other data is never freed once it has been seen here.
    pub is_mutable: bool,
}

/// Tells passes that they must replace the present blobs rather than write to them.
pub fn freeze_blobs(context: &Context) {
    // SAFETY: the context is alive.
    unsafe { ffi::passwalkFreezeBlobs(context.to_raw()) }
}

pub fn for_each_blob(context: &Context, mut visit: impl FnMut(Blob)) {
    unsafe extern "C" fn receive(
        key: usize,
        data: MlirStringRef,
        is_mutable: bool,
        state: *mut c_void,
    ) {
        // SAFETY: `state` is the visitor below, and the data lives for this call.
        unsafe {
            let blob = Blob { key, data: ffi::bytes(data), is_mutable };
            (*state.cast::<&mut dyn FnMut(Blob)>())(blob);
        }
    }
    let mut visit: &mut dyn FnMut(Blob) = &mut visit;
    // SAFETY: the context and the visitor outlive the call.
    unsafe { ffi::passwalkVisitBlobs(context.to_raw(), receive, (&raw mut visit).cast()) }
}
