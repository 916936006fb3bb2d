//! Where Secrets go, and where they do not.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use muster_tests::*;

use super::{base64, for_teams, secret, source};

/// Each with its mode.
fn files_holding(folder: &Path, text: &str) -> Vec<(PathBuf, u32)> {
    // A temporary file can be renamed at any moment.
    let look_at = |path: PathBuf| {
        let mode = path.metadata().ok()?.permissions().mode() & 0o777;
        let holds = String::from_utf8_lossy(&fs::read(&path).ok()?).contains(text);
        holds.then_some((path, mode))
    };
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_holding(&path, text)
            } else {
                Vec::from_iter(look_at(path))
            }
        })
        .collect()
}

#[tokio::test]
async fn the_pull_secret_example_reaches_members_rotates_and_goes_nowhere_else() {
    let (hub, [east, west]) = fleet(["east", "west"]).await;
    east.create(vec![
        namespace("shop", &[("tenant", "true")]),
        namespace("blog", &[("tenant", "true")]),
        namespace("other", &[]),
    ])
    .await;
    let config = |password: &str| {
        base64(&json!({"auths": {"registry.example.com": {"password": password}}}).to_string())
    };
    let credentials = |password: &str| {
        json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "registry-credentials"},
            "type": "kubernetes.io/dockerconfigjson", "data": {".dockerconfigjson": config(password)},
        })
    };
    let wait_for_copies = async |password: &str| {
        for member in ["blog", "shop"] {
            east.wait_until("Secret", member, "pull-secret", |copy| {
                copy["data"] == credentials(password)["data"]
            })
            .await;
        }
        hub.wait_for("east", "pull-secret", State::Compliant).await;
    };
    let example = fs::read_to_string(repository_path("deploy/examples/pull-secret.yaml")).unwrap();
    let tenants = roll(
        "tenants",
        json!({"memberSelectors": [{"matchLabels": {"tenant": "true"}}]}),
    );
    hub.muster(&["cluster", "label", "east", "pulls=true"])
        .run()
        .await
        .ok();
    hub.apply(vec![tenants, credentials("first")]).await;
    hub.apply(example.replace(
        "clusterSelector: {}",
        "clusterSelector: {matchLabels: {pulls: \"true\"}}",
    ))
    .await;
    wait_for_copies("first").await;

    let audit = east.audit();
    hub.apply(credentials("second")).await;
    wait_for_copies("second").await;
    hub.assert_writes(
        &east,
        &audit,
        &[
            "update secrets blog/pull-secret",
            "update secrets shop/pull-secret",
        ],
    )
    .await;
    assert_eq!(
        audit.matching(|call| call.verb == "get" && call.resource == "secrets"),
        []
    );
    assert_eq!(
        east.namespaces_with("Secret", "pull-secret").await,
        ["blog", "shop"]
    );

    hub.settle(&west).await;
    assert_eq!(files_holding(west.agent.state_dir(), &config("second")), []);
    for server in [&*hub, &east.agent] {
        let files = eventually_where(
            "the Secret at rest",
            async || files_holding(server.state_dir(), &config("second")),
            |files| !files.is_empty(),
        )
        .await;
        for (file, mode) in files {
            assert_eq!(mode, 0o600, "{}", file.display());
        }
    }
}

/// Not a valid label value, so that the API server quotes it when it refuses one.
const MARKER: &str = "hunter2marker/hunter2marker/";

fn secret_policies(suffix: &str) -> Vec<Value> {
    let on_cluster =
        format!(r#"{{{{ fromSecret "default" "vault" "value" | base64dec }}}}{suffix}"#);
    let on_hub = format!(r#"{{{{hub fromSecret "" "vault" "value" | base64dec hub}}}}{suffix}"#);
    let labelled = |name: &str, value: &str| {
        let mut object = config_map(name, json!({"a": "b"}));
        object["metadata"]["labels"] = json!({"leak": value});
        object
    };
    let drifted = |value: &str| config_map("drifted", json!({"value": value}));
    let informs =
        json!({"namespaceSelector": {"include": ["team-*"]}, "remediationAction": "inform"});
    let invalid_secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "rejected"},
        "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": format!("{MARKER}{suffix}")},
    });
    vec![
        policy("rejected-secret", for_teams(), invalid_secret),
        policy(
            "rejected-from-cluster",
            for_teams(),
            labelled("one", &on_cluster),
        ),
        policy("rejected-from-hub", for_teams(), labelled("two", &on_hub)),
        policy("diff-from-cluster", informs.clone(), drifted(&on_cluster)),
        policy("diff-from-hub", informs, drifted(&on_hub)),
        policy(
            "error-on-cluster",
            for_teams(),
            drifted(&on_cluster.replace("base64dec", "base64dec | fail")),
        ),
        policy(
            "error-on-hub",
            for_teams(),
            drifted(&on_hub.replace("base64dec", "base64dec | fail")),
        ),
        policy(
            "error-after-hub",
            for_teams(),
            drifted(&format!("{{{{ fail \"{on_hub}\" }}}}")),
        ),
    ]
}

#[tokio::test]
async fn c7_a_secret_appears_in_no_log_status_diff_plan_report_or_page() {
    let (hub, [east]) = fleet(["east"]).await;
    for server in [&*hub, &east.agent] {
        server.reconfigure(|command| command.env("MUSTER_LOG", "debug"));
    }
    hub.restart().await;
    east.agent.start();
    east.create(vec![
        namespace("team-a", &[]),
        secret("vault", MARKER),
        in_namespace("team-a", source("drifted", "old")),
    ])
    .await;
    hub.apply(secret("vault", MARKER)).await;
    let watch = hub.muster(&["watch", "-o", "json"]).spawn("watch");
    watch.wait_for_output("Watching").await;
    hub.apply(secret_policies("")).await;
    let names: Vec<String> = secret_policies("")
        .iter()
        .map(|policy| metadata(policy, "name").to_owned())
        .collect();
    for name in &names {
        hub.wait_for_result("east", name, |result| result.state() == State::NonCompliant)
            .await;
    }
    hub.settle(&east).await;

    let mut shown = Vec::new();
    let mut run = async |command: Command, expected: &str| {
        let output = command.run().await;
        assert!(
            output.stdout.contains(expected),
            "no {expected} in {}{}",
            output.stdout,
            output.stderr
        );
        shown.push(output.stdout + &output.stderr);
    };
    for line in [
        "status --violations --history -o json",
        "get findings --cluster east -o json",
        "why --cluster east --member team-a configmap/drifted -o json",
        "report -o json",
        "report -o csv",
        "report -o junit",
    ] {
        run(hub.muster(&[]).args(line.split(' ')), "diff-from-hub").await;
    }
    let mut edited = secret_policies("edited");
    for policy in &mut edited {
        policy["spec"]["remediationAction"] = "enforce".into();
    }
    edited.push(secret("vault", &format!("{MARKER}rotated")));
    run(
        hub.muster(&["plan", "-f", "-", "-o", "json"])
            .stdin(edited.to_text()),
        "drifted",
    )
    .await;

    let ui = hub.muster(&["ui"]).spawn("ui");
    ui.wait_for_output("The dashboard is at").await;
    let url = ui.stdout();
    let (address, token) = url
        .trim()
        .trim_start_matches("http://")
        .split_once('/')
        .unwrap();
    for page in [
        "results?detail=true",
        "findings?cluster=east",
        "why?cluster=east&member=team-a&kind=ConfigMap&name=drifted",
    ] {
        let (code, body) = http_get(address, &format!("/{token}api/{page}"))
            .await
            .unwrap();
        assert!(
            code == 200 && body.contains("diff-from-hub"),
            "{page}: {code} {body}"
        );
        shown.push(body);
    }
    shown.extend([hub.log(), east.agent.log(), watch.stdout(), ui.log()]);

    let word = &MARKER[..12];
    for text in shown {
        let leak = text
            .lines()
            .find(|line| line.contains(word) || line.contains(&base64(word)));
        assert_eq!(leak, None);
    }
}
