//! OCM's own `dryrun` cases, and the policies that its users publish.

use std::{
    fs,
    path::{Path, PathBuf},
};

use muster_tests::*;
use walkdir::WalkDir;

/// OCM quotes its YAML parser here, and ours has other words.
const PARSER_MESSAGE: &str = "NonCompliant; violation - Error parsing object-templates-raw YAML: ";

#[tokio::test]
async fn check_agrees_with_every_case_of_ocms_dryrun() {
    let Some(corpus) = setting::<PathBuf>("MUSTER_CORPUS") else {
        return notice("skipped the ocm-dryrun cases: MUSTER_CORPUS is not set");
    };
    let files = WalkDir::new(corpus.join("ocm-dryrun"))
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    let policies: Vec<_> = files
        .filter(|file| file.file_name() == "policy.yaml")
        .collect();
    assert_eq!(policies.len(), 43);
    let mut disagreements = Vec::new();
    for policy in &policies {
        let case = policy.path().parent().unwrap();
        if let Err(how) = compare(case).await {
            disagreements.push(format!("{}: {how}", case.display()));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n\n"));
}

async fn compare(case: &Path) -> Result<(), String> {
    let mut command = muster(&["check", "-o", "json", "-f"]).arg(case.join("policy.yaml"));
    for file in fs::read_dir(case).unwrap().map(Result::unwrap) {
        if file.file_name().to_string_lossy().starts_with("input") {
            command = command.flag("objects", file.path());
        }
    }
    let output = command.run().await;
    let report: Value = serde_json::from_str(&output.stdout).map_err(|_| output.stderr.clone())?;
    let policy = &report["policies"][0];
    let message = policy["message"].as_str().unwrap();
    let Ok(expected) = fs::read_to_string(case.join("output.txt")) else {
        // The case is a template error, which a cluster shows as a violation.
        output.exits(2);
        let reason = policy["templates"][0]["reason"].as_str().unwrap();
        let agrees = reason.ends_with("Error processing template");
        return if agrees {
            Ok(())
        } else {
            Err(message.to_owned())
        };
    };
    let wanted = expected.lines().last().unwrap();
    if message != wanted
        && ![message, wanted]
            .iter()
            .all(|text| text.starts_with(PARSER_MESSAGE))
    {
        return Err(format!("\n  OCM:    {wanted}\n  muster: {message}"));
    }
    output.exits(if wanted.starts_with("Compliant") {
        0
    } else {
        2
    });
    let diffs = policy["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["diff"].as_str().unwrap());
    let diffs: Vec<_> = diffs.collect();
    let (ours, theirs) = (changes(&diffs.join("\n")), changes(&expected));
    if ours == theirs {
        Ok(())
    } else {
        Err(format!("\n  OCM:    {theirs:?}\n  muster: {ours:?}"))
    }
}

/// The lines of diffs that are not context.
fn changes(text: &str) -> Vec<String> {
    let is_change =
        |line: &&str| line.starts_with(['+', '-']) || line.starts_with("# The difference");
    text.lines().filter(is_change).map(str::to_owned).collect()
}

#[tokio::test]
async fn every_published_policy_gets_a_verdict_or_a_named_reason() {
    let Some(corpus) = setting::<PathBuf>("MUSTER_CORPUS") else {
        return notice("skipped policy-collection: MUSTER_CORPUS is not set");
    };
    let files = WalkDir::new(corpus.join("policy-collection"))
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    let files = files.filter(|file| {
        file.path()
            .extension()
            .is_some_and(|extension| extension == "yaml")
    });
    let mut policies = Vec::new();
    // That one file has unknown fields.
    for (index, file) in files
        .filter(|file| file.file_name() != "policy-network-policy-samples.yaml")
        .enumerate()
    {
        let objects =
            muster_policy::load::objects("corpus", &fs::read(file.path()).unwrap()).unwrap();
        for mut policy in objects
            .into_iter()
            .map(|object| object.value)
            .filter(|object| object["kind"] == "Policy")
        {
            policy["metadata"]["namespace"] = format!("file-{index}").into();
            policy["spec"]["remediationAction"] = "inform".into();
            policy["spec"]["clusterSelector"] = json!({});
            policy["spec"]["disabled"] = false.into();
            policies.push(policy);
        }
    }
    assert!(policies.len() > 150);
    let (hub, [east]) = fleet(["east"]).await;
    let audit = east.audit();
    hub.apply(&policies).await;
    eventually_eq(
        "every policy to be judged",
        Vec::<String>::new(),
        async || {
            let results = hub.status("east", "").await.results;
            assert!(results.len() >= policies.len());
            let is_judged = |result: &v1::ClusterResult| match result.state() {
                State::Unknown => result.message.contains("does not evaluate the kind"),
                _ => result.current && result.message.contains("; "),
            };
            let open = results.iter().filter(|result| !is_judged(result));
            Vec::from_iter(open.map(|result| format!("{}: {}", result.policy, result.message)))
        },
    )
    .await;
    audit.assert_no_writes();
}
