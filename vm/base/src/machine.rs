//! How much memory and how many processors the process may count on. In a container they are the control group's, and
//! are rounded as HotSpot does it, since pools and heaps in production were sized by that.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::options::flags;

/// The control groups of a process.
struct Groups {
    /// Where the hierarchies are mounted.
    root: PathBuf,
    /// The text of `/proc/self/cgroup`.
    memberships: String,
}

impl Groups {
    fn own() -> Option<Self> {
        let memberships = flags().use_container_support.then(|| fs::read_to_string("/proc/self/cgroup").ok())??;
        Some(Self { root: "/sys/fs/cgroup".into(), memberships })
    }

    /// The tightest limit of the process's group and those above it, in either version of the interface. A container
    /// may have its own group mounted as the root, which is among those.
    fn tightest(&self, controller: &str, limit_in: impl Fn(&Path) -> Option<usize>) -> Option<usize> {
        let of_line = |line: &str| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            let hierarchy = match controllers {
                "" => self.root.clone(),
                _ => controllers.split(',').find(|&name| name == controller).map(|name| self.root.join(name))?,
            };
            let groups = Path::new(group.trim_start_matches('/')).ancestors();
            groups.filter_map(|group| limit_in(&hierarchy.join(group))).min()
        };
        self.memberships.lines().filter_map(of_line).min()
    }

    fn memory(&self) -> Option<usize> {
        self.tightest("memory", |group| {
            number(group, "memory.max", 0).or_else(|| number(group, "memory.limit_in_bytes", 0))
        })
    }

    fn processors(&self) -> Option<usize> {
        self.tightest("cpu", |group| {
            let quota = number(group, "cpu.max", 0).or_else(|| number(group, "cpu.cfs_quota_us", 0))?;
            let period = number(group, "cpu.max", 1).or_else(|| number(group, "cpu.cfs_period_us", 0))?;
            Some(quota.div_ceil(period.max(1)))
        })
    }
}

/// A word of a group's file. Those that mean "no limit" are not numbers, or are negative.
fn number(group: &Path, file: &str, word: usize) -> Option<usize> {
    fs::read_to_string(group.join(file)).ok()?.split_whitespace().nth(word)?.parse().ok()
}

pub fn memory() -> usize {
    // SAFETY: the call only reads a setting.
    let [pages, page_size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let physical = pages.max(0) as usize * page_size as usize;
    Groups::own().and_then(|groups| groups.memory()).unwrap_or(physical).min(physical)
}

/// `ulimit -v`.
pub fn address_space() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is valid for the call.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &raw mut limit) };
    limit.rlim_cur as usize
}

fn count_processors() -> usize {
    // Room for as many processors as Linux can have.
    let mut mask = [0_u64; 128];
    // SAFETY: the mask has that size.
    unsafe { libc::sched_getaffinity(libc::getpid(), size_of_val(&mask), mask.as_mut_ptr().cast()) };
    let allowed = mask.iter().map(|word| word.count_ones() as usize).sum();
    Groups::own().and_then(|groups| groups.processors()).unwrap_or(allowed).min(allowed).max(1)
}

/// It follows changes of the affinity mask and of the quota.
pub fn processors() -> usize {
    // Counting takes several reads under /sys, and some libraries ask all the time.
    const FRESH_FOR: Duration = Duration::from_millis(500);
    static COUNTED: Mutex<Option<(Instant, usize)>> = Mutex::new(None);
    if flags().active_processor_count > 0 {
        return flags().active_processor_count;
    }
    let mut counted = COUNTED.lock();
    counted.take_if(|(when, _)| when.elapsed() > FRESH_FOR);
    counted.get_or_insert_with(|| (Instant::now(), count_processors())).1
}

/// Generated code uses these instructions without asking.
pub fn check_processor() -> Result<(), String> {
    match is_x86_feature_detected!("sse4.2") && is_x86_feature_detected!("popcnt") {
        true => Ok(()),
        false => Err("this processor lacks SSE4.2 or POPCNT, which Derny needs".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(memberships: &str, files: &[(&str, &str)]) -> (Option<usize>, Option<usize>) {
        let root = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{content}\n")).unwrap();
        }
        let groups = Groups { root: root.path().into(), memberships: memberships.into() };
        (groups.memory(), groups.processors())
    }

    #[test]
    fn the_tightest_group_counts_and_part_of_a_processor_is_one() {
        let unlimited = [("pod/job/memory.max", "max"), ("pod/job/cpu.max", "max 100000")];
        assert_eq!(limits("0::/pod/job\n", &unlimited), (None, None));
        let above = [("pod/memory.max", "4096"), ("memory.max", "8192"), ("pod/cpu.max", "150000 100000")];
        assert_eq!(limits("0::/pod/job\n", &[&unlimited[..], &above].concat()), (Some(4096), Some(2)));
    }

    #[test]
    fn a_container_of_the_first_version_sees_its_group_as_the_root() {
        let memberships = "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n3:cpuset:/\n";
        let files = |quota| {
            [
                ("memory/memory.limit_in_bytes", "4096"),
                ("cpu/cpu.cfs_quota_us", quota),
                ("cpu/cpu.cfs_period_us", "1000"),
            ]
        };
        assert_eq!(limits(memberships, &files("2001")), (Some(4096), Some(3)));
        assert_eq!(limits(memberships, &files("-1")), (Some(4096), None));
    }
}
