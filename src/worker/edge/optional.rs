//! Functions that only some engines have, looked up when they are first needed.

/// The C function `$name` of the engine's libraries, or of `$library`.
/// The caller answers for the signature, as it would for an `extern` block.
macro_rules! c_function {
    ($name:ident($($argument:ty),* $(,)?) $(-> $result:ty)?) => {
        c_function!(libloading::os::unix::Library::this(), $name($($argument),*) $(-> $result)?)
    };
    ($library:expr, $name:ident($($argument:ty),* $(,)?) $(-> $result:ty)?) => {
        *$library
            .get::<unsafe extern "C" fn($($argument),*) $(-> $result)?>(stringify!($name))
            .map_err(|_| anyhow::anyhow!("this engine has no {}", stringify!($name)))?
    };
}

pub(super) use c_function;
