//! Attributes that hold the elements of a tensor or a vector.

use std::borrow::Cow;

use melior::ir::{Attribute, AttributeLike};

use super::ffi::{self, ConstantData, collect};

/// An attribute that is known to be an elements attribute.
#[derive(Clone, Copy)]
pub struct Constant(Attribute<'static>);

impl Constant {
    pub fn new(attribute: Attribute<'static>) -> Option<Self> {
        attribute.is_elements().then_some(Self(attribute))
    }

    pub fn attribute(self) -> Attribute<'static> {
        self.0
    }

    /// How many elements its text would have.
    pub fn length(self) -> i64 {
        // SAFETY: `new` has checked that it is an elements attribute.
        unsafe { ffi::passwalkConstantLength(self.0.to_raw()) }
    }

    pub fn text(self) -> Vec<u8> {
        // SAFETY: the attribute belongs to the context, which is never freed.
        collect(|sink| unsafe { ffi::passwalkConstantPrint(self.0.to_raw(), sink) }).1
    }

    pub fn is_resource(self) -> bool {
        self.data().is_resource
    }

    /// Whether it is stored as plain bytes, and has any.
    pub fn has_bytes(self) -> bool {
        self.data().bytes.length > 0
    }

    /// Its data, which is empty unless it is stored as plain bytes.
    pub fn bytes(self) -> Cow<'static, [u8]> {
        let data = self.data();
        // SAFETY: immutable data is never freed, and mutable data is copied before any pass runs.
        let bytes = unsafe { ffi::bytes(data.bytes) };
        if data.is_mutable { Cow::Owned(bytes.to_vec()) } else { Cow::Borrowed(bytes) }
    }

    fn data(self) -> ConstantData {
        // SAFETY: the attribute belongs to the context, which is never freed.
        unsafe { ffi::passwalkConstantData(self.0.to_raw()) }
    }
}

/// Whether the attribute names a resource that has no data.
pub fn is_elided(attribute: Attribute<'static>) -> bool {
    Constant::new(attribute).is_some_and(|constant| {
        constant.is_resource() && !constant.has_bytes() && constant.length() > 0
    })
}
