//! What the embedded store promises.

use std::{fs, os::unix::fs::PermissionsExt};

use muster_tests::*;
use tonic::Code;

use super::{puppet::Puppet, refusal, simple};

async fn names(hub: &Hub) -> Vec<String> {
    let request = v1::GetRequest {
        page_size: 5_000,
        ..Default::default()
    };
    let documents = hub.api().get(request).await.unwrap().into_inner().documents;
    documents
        .into_iter()
        .map(|document| document.r#ref.unwrap().name)
        .collect()
}

#[tokio::test]
async fn kill_9_loses_no_acknowledged_batch_and_leaves_no_half_of_one() {
    let hub = Hub::start().await;
    let (ca, token) = (hub.ca_pem(), hub.admin_token());
    let (mut sent, mut acknowledged) = (0, Vec::new());
    for _ in 0..3 {
        let (progress, mut seen) = tokio::sync::watch::channel(0);
        let writing = async {
            loop {
                sent += 1;
                let batch = ["a", "b"].map(|half| config_map(&format!("{sent}-{half}"), json!({})));
                if hub.try_apply(batch.to_vec()).await.is_err() {
                    return;
                }
                acknowledged.push(sent);
                progress.send_modify(|count| *count += 1);
            }
        };
        let killing = async {
            patiently("some applies", seen.wait_for(|&count| count >= 10))
                .await
                .unwrap();
            tokio::task::yield_now().await;
            hub.kill();
        };
        tokio::join!(writing, killing);
        hub.restart().await;
    }

    let names = names(&hub).await;
    for batch in 1..=sent {
        let [a, b] = ["a", "b"].map(|half| names.contains(&format!("{batch}-{half}")));
        assert_eq!(a, b, "half of batch {batch} is stored");
        assert!(a || !acknowledged.contains(&batch), "batch {batch} is lost");
    }
    assert_eq!((hub.ca_pem(), hub.admin_token()), (ca, token));
}

#[tokio::test]
async fn a_batch_with_one_bad_document_stores_nothing_and_names_the_line() {
    let hub = Hub::start().await;
    let good = simple("good", json!({}));
    let bad = "apiVersion: muster.dev/v1alpha1\nkind: MemberRoll\nmetadata: {name: bad}\nspec:\n  memberz: [a]\n";
    let message = refusal(
        Code::InvalidArgument,
        hub.try_apply(format!("{good}\n---\n{bad}")).await,
    );
    assert!(
        message.contains("test.yaml:7") && message.contains("memberz"),
        "{message}"
    );
    refusal(Code::InvalidArgument, hub.try_apply("# nothing\n").await);
    assert_eq!(names(&hub).await, [""; 0]);

    let first = hub.apply(&good).await;
    let again = hub.apply(&good).await;
    assert_eq!(again.documents[0].outcome(), v1::Outcome::Unchanged);
    assert_eq!(again.revision, first.revision);
}

#[tokio::test]
async fn the_state_directory_is_private_and_serves_one_hub() {
    let hub = Hub::start().await;
    hub.apply(simple("a", json!({}))).await;
    assert_eq!(hub.http("/readyz").await.0, 200);
    for entry in fs::read_dir(hub.state_dir()).unwrap().map(Result::unwrap) {
        assert_eq!(
            entry.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{entry:?}"
        );
    }

    let second = hub
        .muster(&["hub", "--listen", "127.0.0.1:0"])
        .run()
        .await
        .error();
    assert!(second.contains("another hub is using"), "{second}");
    let elsewhere = scratch_dir();
    let clash = muster(&["hub"])
        .flag("state-dir", elsewhere.path())
        .flag("listen", hub.address().to_string());
    assert!(clash.run().await.error().contains("cannot listen on"));
    assert_eq!(fs::read_dir(elsewhere.path()).unwrap().count(), 0);

    hub.muster(&["get"]).run().await.ok();
    assert!(hub.stop().await.success());
}

#[tokio::test]
async fn a_damaged_or_emptied_database_is_refused_and_a_backup_brings_all_back() {
    let hub = Hub::start().await;
    hub.apply(simple("kept", json!({}))).await;
    let ca = hub.ca_pem();
    hub.stop().await;
    let path = hub.state_dir().join("hub.db");
    let backup = fs::read(&path).unwrap();

    for (bytes, cause) in [
        (&backup[..6_000], "it is damaged"),
        (b"not a database at all", "it is damaged"),
        (b"", "missing or empty"),
    ] {
        fs::write(&path, bytes).unwrap();
        let error = hub
            .muster(&["hub", "--listen", "127.0.0.1:0"])
            .run()
            .await
            .error();
        assert!(error.contains(cause) && error.contains("backup"), "{error}");
    }
    fs::write(&path, backup).unwrap();
    hub.restart().await;
    assert_eq!(
        (names(&hub).await, hub.ca_pem()),
        (vec!["kept".to_owned()], ca)
    );
}

/// The file was written by a hub, and then had its CA and tokens removed. Never regenerate it: add another.
#[tokio::test]
async fn a_database_of_schema_1_still_opens() {
    let state = scratch_dir();
    fs::copy(
        repository_path("tests/e2e/hub/schema-1.db"),
        state.path().join("hub.db"),
    )
    .unwrap();
    let hub = Hub::launch(state, muster(&["hub"])).await;

    let east = hub.cluster("east").await;
    assert!(east.enrolled);
    assert_eq!(
        (&*east.labels["env"], &*east.claims["platform"]),
        ("prod", "metal")
    );
    let mut east = Puppet::join(&hub, "east", &[]).await;
    assert!(
        east.document("default/baseline/settings")
            .contains("eu-west")
    );
    assert!(
        east.keys().contains(&"roll/default/tenants")
            && east.keys().contains(&"waiver/default/incident")
    );
    let withdrawal = east.withdrawal("retired").expect("it is still terminating");
    assert_eq!(
        (withdrawal.confirmed, &*withdrawal.kinds[0].kind),
        (true, "ConfigMap")
    );
    hub.apply(simple("new", json!({}))).await;
    east.update_until(|east| east.assignment("new").is_some())
        .await;
}
