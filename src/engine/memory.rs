//! How much memory a worker has, and may have.

use std::fs;
use std::path::Path;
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
        let all = machine.totalram as usize * machine.mem_unit as usize;
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        group_limit(&groups, Path::new("/sys/fs/cgroup")).map_or(all, |most| most.min(all)) / 5 * 4
    })
}

/// The least that any control group around this process allows. A container has less than its machine.
pub fn group_limit(groups: &str, root: &Path) -> Option<usize> {
    let files = groups.lines().filter_map(|line| {
        let (controller, group) = line.split_once(':')?.1.split_once(":/")?;
        let file = match controller {
            "" => "memory.max",
            "memory" => "memory.limit_in_bytes",
            _ => return None,
        };
        Some(
            Path::new(group)
                .ancestors()
                .map(move |folder| root.join(controller).join(folder).join(file)),
        )
    });
    files.flatten().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

/// Resident, and not part of a file such as the compiler's libraries.
pub(super) fn used_by(pid: Pid) -> usize {
    let statm = fs::read_to_string(format!("/proc/{pid}/statm")).unwrap_or_default();
    let pages: Vec<usize> = statm.split(' ').filter_map(|field| field.parse().ok()).collect();
    match pages[..] {
        [_, resident, shared, ..] => resident.saturating_sub(shared) * rustix::param::page_size(),
        _ => 0,
    }
}
