//! The embedded store: one SQLite file in the state directory.

use std::{
    fs::{File, OpenOptions, TryLockError},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow, bail, ensure};
use async_trait::async_trait;
use muster_policy::document::{APPROVE_ANNOTATION, Document};
use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};

use super::{Batch, Change, Contents, Store, StoreError, Table};

/// The schema's version is the number of these that have run.
const MIGRATIONS: &[M] = &[M::up(
    "CREATE TABLE documents (
         kind TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL, json TEXT NOT NULL,
         PRIMARY KEY (kind, namespace, name)
     ) STRICT;
     CREATE TABLE records (
         family TEXT NOT NULL, name TEXT NOT NULL, json TEXT NOT NULL,
         PRIMARY KEY (family, name)
     ) STRICT;",
)];

pub struct SqliteStore {
    path: PathBuf,
    connection: Arc<Mutex<Connection>>,
    /// Keeps a second hub out. The kernel releases it however this process ends.
    _lock: File,
}

impl SqliteStore {
    /// Opens or creates `hub.db` in `state_dir`, which must exist.
    pub fn open(state_dir: &Path) -> anyhow::Result<Self> {
        let lock = open_private(&state_dir.join("hub.lock"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!("another hub is using {}", state_dir.display()),
            Err(TryLockError::Error(error)) => {
                return Err(error).context(format!("cannot lock {}", state_dir.display()));
            }
        }
        let path = state_dir.join("hub.db");
        // SQLite gives its journal files the mode of the database.
        open_private(&path)?;
        let connection =
            connect(&path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self {
            path,
            connection: Arc::new(Mutex::new(connection)),
            _lock: lock,
        })
    }

    async fn run<T: Send + 'static>(
        &self,
        verb: &str,
        job: impl FnOnce(&mut Connection) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let connection = self.connection.clone();
        let result = tokio::task::spawn_blocking(move || job(&mut connection.lock())).await;
        let result = result.unwrap_or_else(|error| Err(error.into()));
        Ok(result.with_context(|| format!("cannot {verb} {}", self.path.display()))?)
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn load(&self) -> Result<Contents, StoreError> {
        self.run("read", |connection| read(connection)).await
    }

    async fn commit(&self, batch: Batch) -> Result<Vec<Change>, StoreError> {
        self.run("write", move |connection| {
            write(connection, &batch).map_err(plain)?;
            let approvals = batch.apply.iter().filter_map(|document| {
                let digest = document
                    .metadata
                    .annotations
                    .get(APPROVE_ANNOTATION)?
                    .clone();
                Some(Change::Approved {
                    policy: document.id.clone(),
                    digest,
                })
            });
            let mut changes: Vec<Change> = approvals.collect();
            changes.extend(batch.apply.into_iter().map(Change::Applied));
            changes.extend(batch.delete.into_iter().map(Change::Deleted));
            Ok(changes)
        })
        .await
    }

    /// Leaves everything in `hub.db`, so that a copy of that file is a whole backup.
    async fn close(&self) -> Result<(), StoreError> {
        self.run("close", |connection| {
            connection
                .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
                .map_err(plain)
        })
        .await
    }
}

fn open_private(path: &Path) -> anyhow::Result<File> {
    let file = OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

/// rusqlite's errors repeat themselves in their sources.
fn plain(error: rusqlite::Error) -> anyhow::Error {
    anyhow!("{error}")
}

fn connect(path: &Path) -> anyhow::Result<Connection> {
    let mut connection = Connection::open(path).map_err(plain)?;
    let check = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0));
    let verdict = check.unwrap_or_else(|error| error.to_string());
    ensure!(
        verdict == "ok",
        "it is damaged or unreadable ({}); restore it from a backup",
        verdict.replace('\n', " ")
    );
    let version: u32 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    ensure!(
        version as usize <= MIGRATIONS.len(),
        "a newer muster wrote it (schema {version})"
    );
    // FULL syncs the log at every commit; secure_delete overwrites deleted Secrets.
    connection
        .execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;",
        )
        .map_err(plain)?;
    Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
    Ok(connection)
}

fn read(connection: &Connection) -> anyhow::Result<Contents> {
    let mut contents = Contents::default();
    let mut documents = connection.prepare("SELECT kind, namespace, name, json FROM documents")?;
    for row in documents.query_map([], |row| <(String, String, String, String)>::try_from(row))? {
        let (kind, namespace, name, json) = row?;
        let parse = || {
            anyhow::Ok(Document::from_stored(
                serde_json::from_str(&json)?,
                &namespace,
            )?)
        };
        let document =
            parse().with_context(|| format!("{kind} {namespace}/{name} is not valid"))?;
        contents.documents.push(Arc::new(document));
    }
    let mut records = connection.prepare("SELECT family, name, json FROM records")?;
    for row in records.query_map([], |row| <(String, String, String)>::try_from(row))? {
        let (family, name, json) = row?;
        let table =
            Table::from_name(&family).with_context(|| format!("unknown record {family}/{name}"))?;
        contents.records.insert(table.key(name), json);
    }
    Ok(contents)
}

fn write(connection: &mut Connection, batch: &Batch) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    for (key, json) in &batch.records {
        let (family, name) = (key.table.as_str(), &key.name);
        match json {
            Some(json) => transaction.execute(
                "REPLACE INTO records VALUES (?, ?, ?)",
                (family, name, json),
            ),
            None => transaction.execute(
                "DELETE FROM records WHERE family = ? AND name = ?",
                (family, name),
            ),
        }?;
    }
    for document in &batch.apply {
        let id = &document.id;
        let row = (
            id.kind.as_str(),
            &id.namespace,
            &id.name,
            document.json.to_string(),
        );
        transaction.execute("REPLACE INTO documents VALUES (?, ?, ?, ?)", row)?;
    }
    for id in &batch.delete {
        let sql = "DELETE FROM documents WHERE kind = ? AND namespace = ? AND name = ?";
        transaction.execute(sql, (id.kind.as_str(), &id.namespace, &id.name))?;
    }
    transaction.commit()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn batch(records: &[(&str, usize)]) -> Batch {
        let records = records
            .iter()
            .map(|&(name, size)| (Table::Hub.key(name), Some("x".repeat(size))));
        Batch {
            records: records.collect(),
            ..Batch::default()
        }
    }

    fn refusal(state_dir: &Path) -> String {
        format!(
            "{:#}",
            SqliteStore::open(state_dir).err().expect("it opened")
        )
    }

    #[tokio::test]
    async fn a_full_disk_refuses_the_whole_batch_and_keeps_the_rest() {
        let folder = tempfile::tempdir().unwrap();
        let store = SqliteStore::open(folder.path()).unwrap();
        store.commit(batch(&[("kept", 10)])).await.unwrap();
        store
            .connection
            .lock()
            .execute_batch("PRAGMA max_page_count = 16")
            .unwrap();

        let error = store
            .commit(batch(&[("a", 10), ("b", 1 << 20)]))
            .await
            .unwrap_err();
        assert!(
            error
                .to_string()
                .ends_with("hub.db: database or disk is full"),
            "{error}"
        );
        store.commit(batch(&[("later", 10)])).await.unwrap();
        let records = store.load().await.unwrap().records;
        assert!(records.keys().map(|key| &key.name).eq(["kept", "later"]));
    }

    #[tokio::test]
    async fn a_document_that_grew_past_the_limit_when_accepted_is_read_back() {
        let folder = tempfile::tempdir().unwrap();
        let store = SqliteStore::open(folder.path()).unwrap();
        let secret = serde_json::json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "big"},
            "stringData": {"key": "x".repeat(1_900_000)},
        });
        let apply = vec![Arc::new(Document::from_json(secret, "default").unwrap())];
        store
            .commit(Batch {
                apply,
                ..Batch::default()
            })
            .await
            .unwrap();
        assert_eq!(store.load().await.unwrap().documents.len(), 1);
    }

    #[tokio::test]
    async fn a_damaged_database_is_refused_and_left_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let store = SqliteStore::open(folder.path()).unwrap();
        store.commit(batch(&[("a", 100_000)])).await.unwrap();
        drop(store);
        let path = folder.path().join("hub.db");
        let mut bytes = fs::read(&path).unwrap();
        bytes[8192..40_960].fill(0xff);
        fs::write(&path, &bytes).unwrap();

        assert!(refusal(folder.path()).contains("it is damaged"));
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }

    #[test]
    fn a_database_from_a_newer_version_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let store = SqliteStore::open(folder.path()).unwrap();
        store
            .connection
            .lock()
            .execute_batch("PRAGMA user_version = 99")
            .unwrap();
        drop(store);
        assert!(refusal(folder.path()).contains("a newer muster wrote it"));
    }

    #[test]
    fn one_hub_at_a_time_has_a_state_directory() {
        let folder = tempfile::tempdir().unwrap();
        let first = SqliteStore::open(folder.path()).unwrap();
        assert!(refusal(folder.path()).contains("another hub is using"));
        drop(first);
        assert!(SqliteStore::open(folder.path()).is_ok());
    }
}
