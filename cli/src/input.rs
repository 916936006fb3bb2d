//! Reads what `-f` names: files, folders or `-`.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use walkdir::{DirEntry, WalkDir};

const MAX_FILE_MIB: u64 = 64;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(clap::Args)]
pub struct DocumentArgs {
    /// Files, folders, or - for standard input
    #[arg(short, long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    pub files: Vec<PathBuf>,
    /// The namespace of documents that name none
    #[arg(short, long, default_value = "default")]
    pub namespace: String,
}

/// One file's content, and the name that errors call it by.
pub struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// Reads the paths in order. A folder gives its YAML and JSON files at any depth, sorted by name.
pub fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<Source>> {
    let mut sources = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            sources.push(read_source("standard input".into(), io::stdin())?);
        } else if path.is_dir() {
            for file in documents_in(path)? {
                sources.push(read_file(&file)?);
            }
        } else {
            sources.push(read_file(path)?);
        }
    }
    Ok(sources)
}

fn documents_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    // Hidden entries are `.git`, editors' locks, and the second copy in a mounted ConfigMap.
    let visible = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(visible)
    {
        let path = entry
            .with_context(|| format!("cannot read {}", folder.display()))?
            .into_path();
        let extension = path.extension().unwrap_or_default();
        if EXTENSIONS
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
            && !path.is_dir()
        {
            files.push(path);
        }
    }
    ensure!(
        !files.is_empty(),
        "{} has no .yaml, .yml or .json files",
        folder.display()
    );
    Ok(files)
}

fn read_file(path: &Path) -> anyhow::Result<Source> {
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    read_source(name, file)
}

fn read_source(name: String, reader: impl Read) -> anyhow::Result<Source> {
    let limit = MAX_FILE_MIB << 20;
    let mut bytes = Vec::new();
    let read = reader.take(limit + 1).read_to_end(&mut bytes);
    let length = read.with_context(|| format!("cannot read {name}"))?;
    ensure!(
        length as u64 <= limit,
        "{name} is larger than {MAX_FILE_MIB} MiB"
    );
    Ok(Source { name, bytes })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_folder_gives_its_visible_documents_in_order() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["b.yaml", "a/z.JSON", "README.md", ".git/x.yaml", ".#b.yaml"] {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, name).unwrap();
        }
        let sources = read(&[folder.path().into()]).unwrap();
        let contents: Vec<_> = sources.iter().map(|source| &source.bytes[..]).collect();
        assert_eq!(contents, [&b"a/z.JSON"[..], b"b.yaml"]);
    }

    #[test]
    fn endless_input_is_refused() {
        let error = read_source("zeros".into(), io::repeat(0)).err().unwrap();
        assert_eq!(error.to_string(), "zeros is larger than 64 MiB");
    }
}
