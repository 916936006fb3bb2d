//! Folders, ports and a process group that last no longer than this process, however it ends.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;
use tokio::net::TcpSocket;

/// Its input closes when we exit, even by SIGKILL. It then ends its own group: our children.
const JANITOR_SCRIPT: &str = r#"trap '' HUP; read -r _; rm -rf -- "$0"; kill -s KILL 0"#;

struct Janitor {
    root: PathBuf,
    shell: Child,
}

static JANITOR: LazyLock<Janitor> = LazyLock::new(|| {
    let root = TempDir::with_prefix("muster-test-")
        .expect("a temporary folder")
        .keep();
    let shell = Command::new("sh")
        .args(["-c", JANITOR_SCRIPT])
        .arg(&root)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .expect("sh starts");
    Janitor { root, shell }
});

pub(crate) fn process_group() -> i32 {
    JANITOR.shell.id().cast_signed()
}

/// A new, empty folder that is removed when dropped.
pub fn scratch_dir() -> TempDir {
    TempDir::new_in(&JANITOR.root).expect("a temporary folder")
}

/// A loopback port that stays ours while a server on it restarts.
///
/// It lies below the range that the kernel hands out, and a file lock keeps other tests off it.
pub struct Port {
    number: u16,
    _lock: File,
}

impl Port {
    pub fn reserve() -> Self {
        let locks = std::env::temp_dir().join(format!("muster-ports-{}", nix::unistd::getuid()));
        fs::create_dir_all(&locks).expect("a folder for port locks");
        (21000..32000)
            .find_map(|number| {
                let lock = File::create(locks.join(format!("{number}"))).ok()?;
                lock.try_lock().ok()?;
                // It does not listen, or a child that is being spawned could hold the port for a while.
                let probe = TcpSocket::new_v4().ok()?;
                probe.set_reuseaddr(true).ok()?;
                probe.bind((Ipv4Addr::LOCALHOST, number).into()).ok()?;
                Some(Self {
                    number,
                    _lock: lock,
                })
            })
            .expect("a free port")
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}
