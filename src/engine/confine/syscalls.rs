//! The seccomp filter, which closes what Landlock leaves open.
//!
//! A filter sees a call's numbers but not its paths, so each rule holds in the scratch folder too.

use std::collections::BTreeMap;

use anyhow::Result;
use libc::c_long;
use seccompiler::SeccompCmpOp::{MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

/// `mseal`, the last call that was considered here. Later ones, such as `setxattrat`, and all of
/// the x32 ABI's have higher numbers, and fail as on a kernel that lacks them.
const LAST_KNOWN_CALL: u32 = 462;
/// The `libc` crate does not have this for every architecture.
const SYS_FCHMODAT2: c_long = 452;

/// Unix sockets are refused too, since a service such as Docker's would act for the caller.
const NETWORK: &[c_long] = &[libc::SYS_socket, libc::SYS_connect, libc::SYS_bind];

/// These change a file's mode, owner, times or extended attributes.
const METADATA_CHANGES: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

/// Landlock governs this only from Linux 6.2.
const TRUNCATION: &[c_long] = &[libc::SYS_truncate];

/// The operations of a ring pass through no filter.
const IO_URING: &[c_long] =
    &[libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register];

const OTHER_PROCESSES: &[c_long] = &[
    libc::SYS_ptrace,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_shmat,
    libc::SYS_msgsnd,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
];

/// With these, root could have the kernel itself write a file or use the network.
const ADMINISTRATION: &[c_long] = &[
    libc::SYS_acct,
    libc::SYS_bpf,
    libc::SYS_finit_module,
    libc::SYS_fsconfig,
    libc::SYS_init_module,
    libc::SYS_kexec_file_load,
    libc::SYS_kexec_load,
    libc::SYS_mount_setattr,
    libc::SYS_quotactl,
    libc::SYS_quotactl_fd,
    libc::SYS_reboot,
    libc::SYS_swapon,
];

/// All others are refused, since many change a file that is open only for reading.
const HARMLESS_IOCTLS: [libc::Ioctl; 8] = [
    libc::FIOCLEX,
    libc::FIONBIO,
    libc::FIONCLEX,
    libc::FIONREAD,
    libc::TCGETS,
    libc::TCGETS2,
    libc::TIOCGPGRP,
    libc::TIOCGWINSZ,
];

/// The bits of a socket's type that are not flags.
const SOCKET_TYPE_MASK: u64 = 0xf;

/// For each call, the rules of which one must match. A call with no rules always matches.
type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

/// Binds every thread of this process, and its forks.
pub fn filter_worker() -> Result<()> {
    let mut refused = refused_calls()?;
    refused.extend(always(METADATA_CHANGES));
    // Landlock would let a program run from a file in memory.
    refused.extend(always(&[libc::SYS_execve, libc::SYS_execveat]));
    Ok(seccompiler::apply_filter_all_threads(&refusing(refused)?)?)
}

/// Binds this thread, and the programs that it starts.
///
/// Scripts use `touch` and `cp -p` in their scratch folder, and stop if those fail.
/// So a change to a file's metadata reports success and does nothing.
pub fn filter_programs() -> Result<()> {
    seccompiler::apply_filter(&compile(always(METADATA_CHANGES).collect(), 0)?)?;
    Ok(seccompiler::apply_filter(&refusing(refused_calls()?)?)?)
}

fn refused_calls() -> Result<Rules> {
    let groups = [NETWORK, TRUNCATION, IO_URING, OTHER_PROCESSES, ADMINISTRATION];
    let mut rules: Rules = groups.into_iter().flat_map(always).collect();

    // One end of a pair of datagram sockets can send to any other socket.
    let is_not_unix = rule([(0, Ne, libc::AF_UNIX as u64)])?;
    let is_of_type = |socket_type| rule([(1, MaskedEq(SOCKET_TYPE_MASK), socket_type as u64)]);
    rules.insert(
        libc::SYS_socketpair,
        vec![is_not_unix, is_of_type(libc::SOCK_DGRAM)?, is_of_type(libc::SOCK_RAW)?],
    );
    rules.insert(libc::SYS_ioctl, vec![rule(HARMLESS_IOCTLS.map(|request| (1, Ne, request)))?]);
    // Process 0 is the caller.
    rules.insert(libc::SYS_prlimit64, vec![rule([(0, Ne, 0)])?]);
    rules.insert(libc::SYS_openat, truncates_without_writing(2)?);
    #[cfg(target_arch = "x86_64")]
    rules.insert(libc::SYS_open, truncates_without_writing(1)?);
    Ok(rules)
}

/// Before Linux 6.2, Landlock lets such an `open` empty any file.
fn truncates_without_writing(flags_argument: u8) -> Result<Vec<SeccompRule>> {
    let mask = (libc::O_ACCMODE | libc::O_TRUNC) as u64;
    let has_mode = |mode| rule([(flags_argument, MaskedEq(mask), (mode | libc::O_TRUNC) as u64)]);
    Ok(vec![has_mode(libc::O_RDONLY)?, has_mode(libc::O_ACCMODE)?])
}

fn always(calls: &[c_long]) -> impl Iterator<Item = (c_long, Vec<SeccompRule>)> {
    calls.iter().map(|&call| (call, Vec::new()))
}

/// Matches if each numbered argument compares so with its value. The kernel reads only the low
/// 32 bits of these arguments, so only those are compared.
fn rule<const COUNT: usize>(tests: [(u8, SeccompCmpOp, u64); COUNT]) -> Result<SeccompRule> {
    let conditions = tests.into_iter().map(|(argument, comparison, value)| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value)
    });
    Ok(SeccompRule::new(conditions.collect::<Result<_, _>>()?)?)
}

/// The calls that match return `errno`. A call of another architecture ends the process.
fn compile(rules: Rules, errno: i32) -> Result<BpfProgram> {
    let (architecture, matched) =
        (std::env::consts::ARCH.try_into()?, SeccompAction::Errno(errno as u32));
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, matched, architecture)?.try_into()?)
}

/// Refuses the calls that match, and hides those that a filter cannot judge: the unknown ones, and
/// `openat2`, whose flags are in memory. seccompiler has no rule for a range of calls.
fn refusing(rules: Rules) -> Result<BpfProgram> {
    let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let mut program = vec![
        // The call's number is the first word of a filter's input.
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGT, LAST_KNOWN_CALL, 1, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_openat2 as u32, 0, 1),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0, 0),
    ];
    program.extend(compile(rules, libc::EACCES)?);
    Ok(program)
}
