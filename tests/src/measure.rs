//! What benchmarks measure and report.

use std::fmt;
use std::fs;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Milliseconds,
    Mebibytes,
    Percent,
    Count,
}

/// One measurement. Figures of the same `work` share a row of the table, a column for each subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figure {
    pub work: String,
    pub subject: String,
    pub value: f64,
    pub unit: Unit,
}

impl Figure {
    pub fn new(work: impl Into<String>, subject: &str, value: f64, unit: Unit) -> Self {
        Self {
            work: work.into(),
            subject: subject.into(),
            value,
            unit,
        }
    }

    pub fn time(work: impl Into<String>, subject: &str, time: Duration) -> Self {
        Self::new(work, subject, time.as_secs_f64() * 1e3, Unit::Milliseconds)
    }
}

/// The value with its unit.
impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.value;
        match self.unit {
            Unit::Milliseconds if value >= 1e3 => write!(f, "{:.2} s", value / 1e3),
            Unit::Milliseconds => write!(f, "{value:.1} ms"),
            Unit::Mebibytes => write!(f, "{value:.1} MiB"),
            Unit::Percent => write!(f, "{value:.2}%"),
            Unit::Count if value.fract() == 0.0 => write!(f, "{value}"),
            Unit::Count => write!(f, "{value:.3}"),
        }
    }
}

/// The sample that `percent` of them do not exceed.
pub fn percentile(samples: &[Duration], percent: usize) -> Duration {
    let mut sorted = samples.to_vec();
    sorted.sort_unstable();
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}

/// What a process has used so far, from Linux's `/proc`.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub cpu: Duration,
    pub peak_mib: f64,
    pub resident_mib: f64,
    pub threads: usize,
    /// Open files and connections.
    pub descriptors: usize,
}

impl Usage {
    pub fn of(pid: u32) -> Self {
        let read =
            |name: &str| fs::read_to_string(format!("/proc/{pid}/{name}")).expect("a live process");
        let status = read("status");
        let field = |name: &str| -> f64 {
            let line = status.lines().find_map(|line| line.strip_prefix(name));
            line.and_then(|line| line.split_whitespace().next()?.parse().ok())
                .expect(name)
        };
        Self {
            cpu: cpu_time(pid),
            peak_mib: field("VmHWM:") / 1024.0,
            resident_mib: field("VmRSS:") / 1024.0,
            threads: field("Threads:") as usize,
            descriptors: fs::read_dir(format!("/proc/{pid}/fd"))
                .expect("a live process")
                .count(),
        }
    }
}

/// `/proc` counts in steps of 10 ms, too coarse for an idle process.
#[cfg(target_os = "linux")]
fn cpu_time(pid: u32) -> Duration {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid.cast_signed()));
    clock
        .and_then(|clock| clock.now())
        .expect("a live process")
        .into()
}

#[cfg(not(target_os = "linux"))]
fn cpu_time(_pid: u32) -> Duration {
    panic!("benchmarks need Linux")
}
