//! `apply`, `get` and `delete`, on a hub without clusters.

use std::fs;

use muster_tests::*;

use super::{assert_shows, baseline, command, run, team_policy};

#[tokio::test]
async fn documents_are_applied_listed_exported_and_deleted() {
    let hub = Hub::start().await;
    let folder = scratch_dir();
    // As Notepad saves it.
    fs::write(
        folder.path().join("baseline.yaml"),
        format!("\u{feff}{}", baseline().replace('\n', "\r\n")),
    )
    .unwrap();
    fs::write(folder.path().join("README.md"), "# Not: [a document").unwrap();
    let applied = command(&hub, "apply -f")
        .arg(folder.path())
        .run()
        .await
        .ok();
    assert_shows(
        &applied,
        &[
            "MemberRoll default/tenants created",
            "ConfigurationPolicy default/default-deny created",
        ],
    );
    assert_shows(
        &run(&hub, "get memberrolls").await.ok(),
        &["KIND", "MemberRoll default tenants"],
    );
    assert_eq!(
        run(&hub, "get memberroll tenants -o json").await.json()["spec"]["exclude"],
        json!(["*-scratch"])
    );

    for same in [
        baseline(),
        run(&hub, "get -o yaml").await.ok(),
        run(&hub, "get -o json").await.ok(),
    ] {
        let again = command(&hub, "apply -f - -o json")
            .stdin(same)
            .run()
            .await
            .exits(0)
            .json();
        let outcomes: Vec<_> = again["documents"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| &one["outcome"])
            .collect();
        assert_eq!(outcomes, [&json!("Unchanged"); 6]);
    }

    let mistyped = run(&hub, "delete configurationpolicy default-deny tenant-qouta")
        .await
        .error();
    assert_shows(
        &mistyped,
        &["tenant-qouta not found, so nothing was deleted"],
    );
    assert_shows(
        &run(&hub, "delete configurationpolicy default-deny")
            .await
            .ok(),
        &["default-deny deleted"],
    );
    command(&hub, "delete --ignore-not-found -f")
        .arg(folder.path())
        .run()
        .await
        .ok();
    assert_eq!(run(&hub, "get -o json").await.json()["items"], json!([]));
}

#[tokio::test]
async fn yaml_output_keeps_strings_that_look_like_other_things() {
    let hub = Hub::start().await;
    let lookalikes = [
        "yes",
        "on",
        "n",
        "0644",
        "1e3",
        "1_000",
        "0x1f",
        "~",
        "",
        "1:30",
        " a\n b\n\n",
        "a: b #c",
    ];
    let data: Value = lookalikes
        .iter()
        .enumerate()
        .map(|(index, text)| (format!("k{index}"), *text))
        .collect();
    hub.apply(config_map("odd", data)).await;
    let exported = run(&hub, "get configmap odd -o yaml").await.ok();
    assert_shows(
        &command(&hub, "apply -f -").stdin(exported).run().await.ok(),
        &["odd unchanged"],
    );
}

#[tokio::test]
async fn bad_input_gets_one_clear_error_and_nothing_is_stored() {
    let hub = Hub::start().await;
    let folder = scratch_dir();
    fs::write(
        folder.path().join("a-good.json"),
        team_policy("good", json!({})).to_string(),
    )
    .unwrap();
    let head = "apiVersion: muster.dev/v1alpha1\nkind: MemberRoll\nmetadata: {name: bad}\nspec:\n";
    for (spec, cause) in [
        ("  members: a: b\n", "mapping"),
        ("  membres: [a]\n", "membres"),
        ("  members: ['team-[']\n", "team-["),
        (
            "  memberSelectors: [{matchExpressions: [{key: a, operator: Near}]}]\n",
            "Near",
        ),
    ] {
        fs::write(folder.path().join("bad.yaml"), format!("{head}{spec}")).unwrap();
        for verb in ["apply -f", "plan -f"] {
            let error = command(&hub, verb).arg(folder.path()).run().await.error();
            assert_shows(&error, &["error:", "bad.yaml:5", cause]);
            assert_eq!(error.lines().count(), 1, "{error}");
        }
    }
    let empty = scratch_dir();
    assert_shows(
        &command(&hub, "apply -f")
            .arg(empty.path())
            .run()
            .await
            .error(),
        &["has no .yaml"],
    );
    assert_shows(
        &command(&hub, "apply -f")
            .arg(empty.path().join("gone.yaml"))
            .run()
            .await
            .error(),
        &["cannot read", "gone.yaml"],
    );
    assert_shows(&run(&hub, "apply -f -").await.error(), &["no documents"]);
    assert_shows(&run(&hub, "get polcies").await.error(), &["polcies"]);
    assert_eq!(run(&hub, "get -o json").await.json()["items"], json!([]));
}
