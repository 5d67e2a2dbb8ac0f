//! How much memory a worker has, and may have.

use std::sync::OnceLock;

use rustix::process::Pid;

static LIMIT: OnceLock<usize> = OnceLock::new();

/// Zero is no limit. It has effect only before the first worker starts.
pub fn set_limit(mebibytes: u32) {
    let _ = LIMIT.set(if mebibytes == 0 { usize::MAX } else { (mebibytes as usize) << 20 });
}

/// By default it leaves the machine enough to stay usable.
pub(super) fn limit() -> usize {
    *LIMIT.get_or_init(|| {
        let machine = rustix::system::sysinfo();
        machine.totalram as usize * machine.mem_unit as usize / 5 * 4
    })
}

/// Resident, and not part of a file such as the compiler's libraries.
pub(super) fn used_by(pid: Pid) -> usize {
    let statm = std::fs::read_to_string(format!("/proc/{pid}/statm")).unwrap_or_default();
    let pages: Vec<usize> = statm.split(' ').filter_map(|field| field.parse().ok()).collect();
    match pages[..] {
        [_, resident, shared, ..] => resident.saturating_sub(shared) * rustix::param::page_size(),
        _ => 0,
    }
}
