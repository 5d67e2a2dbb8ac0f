//! XLA's statuses hold whole diagnostics, each with a line of source and a dump of its op.

/// The first error in a status, without the status code and the quotations. Other text is kept.
pub fn first_error(status: &str) -> String {
    let Some(line) = status.lines().find(|line| line.contains(": error: ")) else {
        return status.into();
    };
    line.replacen(": error: ", ": ", 1).replace("UNKNOWN: ", "").replace("INVALID_ARGUMENT: ", "")
}
