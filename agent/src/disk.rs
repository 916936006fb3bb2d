//! File access that stays off the threads that enforce.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use tokio::sync::Semaphore;

/// The most that a kubeconfig, certificate or token may hold.
const MAX_INPUT_MIB: u64 = 16;

/// Without a bound, one change sent to 50 targets would start 50 threads.
static THREADS: Semaphore = Semaphore::const_new(2);

/// Runs file work on a blocking thread.
pub async fn run<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let _turn = THREADS.acquire().await?;
    tokio::task::spawn_blocking(work).await?
}

/// Reads one of our own files. `None` if it does not exist.
pub fn read_state(path: &Path) -> anyhow::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result
            .map(Some)
            .with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn remove_state(path: &Path) -> anyhow::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Refuses what could block or fill memory when read: a pipe, a device or a huge file.
pub fn check_input(path: &Path) -> anyhow::Result<()> {
    let shown = path.display();
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {shown}"))?;
    ensure!(metadata.is_file(), "{shown} is not a regular file");
    ensure!(
        metadata.len() <= MAX_INPUT_MIB << 20,
        "{shown} is larger than {MAX_INPUT_MIB} MiB"
    );
    Ok(())
}

/// Reads a text file that the user provides.
pub fn read_input(path: &Path) -> anyhow::Result<String> {
    check_input(path)?;
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(MAX_INPUT_MIB << 20).read_to_string(&mut text))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}

/// Creates a state directory and keeps other agents out of it while the file is open.
pub fn lock(folder: &Path) -> anyhow::Result<File> {
    muster_proto::files::create_private_dir(folder)?;
    let path = folder.join("lock");
    let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!(
            "another agent is using {}; give each its own --state-dir",
            folder.display()
        ),
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", path.display()))
        }
    }
}

/// Remembers how files looked, to notice a rewrite or a flipped symlink without reading them.
#[derive(Default)]
pub struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            inode: metadata.ino(),
            length: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

impl Stamps {
    /// Call this before reading the file, so that no change falls in between.
    pub fn note(&mut self, path: &Path) {
        self.0.push((path.to_owned(), Stamp::of(path)));
    }

    pub fn changed(&self) -> bool {
        self.0.iter().any(|(path, stamp)| Stamp::of(path) != *stamp)
    }
}
