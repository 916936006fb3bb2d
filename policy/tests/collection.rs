//! The policies that people really run, from `MUSTER_CORPUS`.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use muster_policy::load;

fn yaml_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| yaml_files(&entry.unwrap().path()))
            .collect(),
        Err(_) => path
            .extension()
            .map(|_| path.to_owned())
            .into_iter()
            .collect(),
    }
}

#[test]
fn the_policy_collection_is_accepted_but_for_unknown_fields() {
    let Some(corpus) = std::env::var_os("MUSTER_CORPUS") else {
        // Past the test runner's capture, so that it is seen.
        writeln!(
            io::stderr(),
            "SKIPPED: the policy collection needs MUSTER_CORPUS"
        )
        .unwrap();
        return;
    };
    let files = yaml_files(&Path::new(&corpus).join("policy-collection"));
    let load = |path: &PathBuf| {
        load::documents(
            &path.file_name().unwrap().to_string_lossy(),
            &fs::read(path).unwrap(),
            "default",
        )
    };
    let errors: Vec<String> = files
        .iter()
        .filter_map(|path| Some(load(path).err()?.to_string()))
        .collect();
    assert!(files.len() > 150, "{} files", files.len());
    assert_eq!(errors.len(), 1, "{errors:#?}");
    assert!(
        errors[0].starts_with("policy-network-policy-samples.yaml:"),
        "{errors:?}"
    );
    assert!(errors[0].contains("unknown field"), "{errors:?}");
}
