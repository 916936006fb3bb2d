//! A plan is what then happens.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use v1::plan_response::Part;

use super::*;

const NAMESPACES: [&str; 5] = ["a", "b", "c", "d", "e"];
const POLICIES: [&str; 3] = ["one", "two", "three"];

/// The planned writes, sorted, as the audit log would show them.
async fn plan(hub: &Hub, documents: &[Value], delete: bool) -> Vec<String> {
    let request = v1::PlanRequest {
        sources: sources(documents.to_vec()),
        delete,
        ..Default::default()
    };
    let mut parts = hub.api().plan(request).await.unwrap().into_inner();
    let mut writes = Vec::new();
    while let Some(response) = parts.message().await.unwrap() {
        match response.part.unwrap() {
            Part::Change(group) => {
                let verb = group
                    .action()
                    .as_str_name()
                    .trim_start_matches("ACTION_")
                    .to_lowercase();
                let object = group.object.unwrap();
                let resource = object.kind.to_lowercase();
                let namespaces = group.places.iter().flat_map(|place| &place.namespaces);
                writes.extend(
                    namespaces.map(|at| format!("{verb} {resource}s {at}/{}", object.name)),
                );
            }
            Part::Summary(summary) => assert_eq!(summary.silent, []),
            Part::Progress(_) | Part::Policy(_) => {}
        }
    }
    writes.sort();
    writes
}

fn some_namespaces(random: &mut StdRng) -> Vec<&'static str> {
    let count = random.random_range(1..=NAMESPACES.len());
    NAMESPACES.sample(random, count).copied().collect()
}

/// Each policy has objects of its own, and all may want the same `shared` one.
fn random_policy(random: &mut StdRng, name: &str) -> Value {
    let mut pick = |choices: &[&'static str]| *choices.choose(random).unwrap();
    let own = config_map(
        &format!("{name}-{}", pick(&["x", "y"])),
        json!({pick(&["k", "l"]): pick(&["1", "2"])}),
    );
    let mut entries = vec![json!({
        "complianceType": pick(&["musthave", "musthave", "mustonlyhave", "mustnothave"]),
        "objectDefinition": own,
    })];
    if pick(&["shares", "", ""]) == "shares" {
        let shared = config_map("shared", json!({"k": "1"}));
        entries.push(json!({"complianceType": "musthave", "objectDefinition": shared}));
    }
    let mut spec = json!({
        "remediationAction": pick(&["enforce", "enforce", "enforce", "inform"]),
        "pruneObjectBehavior": pick(&["None", "DeleteIfCreated", "DeleteIfCreated", "DeleteAll"]),
        "namespaceSelector": {"memberRoll": "tenants"},
        "object-templates": entries,
    });
    if random.random_bool(0.5) {
        spec["namespaceSelector"] = json!({"include": some_namespaces(random)});
    }
    policy(name, spec, Vec::new())
}

#[tokio::test]
async fn a_plan_writes_nothing_and_equals_the_writes_that_follow() {
    let (hub, east) = cluster_with(tenants(&NAMESPACES), &["--guard-objects", "1000"]).await;
    hub.apply(roll("tenants", json!({"members": NAMESPACES})))
        .await;
    let mut random = StdRng::seed_from_u64(setting("MUSTER_PLAN_SEED").unwrap_or(1));
    let mut applied = std::collections::BTreeMap::new();
    let mut verbs = std::collections::BTreeSet::new();
    for round in 0..30 {
        let name = *POLICIES.choose(&mut random).unwrap();
        let (document, delete) = match (random.random_range(0..8), applied.get(name)) {
            (0, Some(policy)) => (Value::clone(policy), true),
            (1 | 2, _) => (
                roll("tenants", json!({"members": some_namespaces(&mut random)})),
                false,
            ),
            _ => {
                let policy = random_policy(&mut random, name);
                applied.insert(name, policy.clone());
                (policy, false)
            }
        };
        let audit = east.audit();
        let planned = plan(&hub, std::slice::from_ref(&document), delete).await;
        audit.assert_no_writes();

        if delete {
            hub.delete_confirmed(&document).await;
            wait_withdrawn(&hub, name).await;
            applied.remove(name);
        } else {
            hub.apply(&document).await;
        }
        // Two policies may race to create what both want. The loser's request changes nothing.
        let written = || {
            let writes = audit.matching(|call| call.is_write() && call.succeeded());
            let mut writes: Vec<String> = writes.iter().map(Call::to_string).collect();
            writes.sort();
            writes
        };
        let what = format!("the writes of round {round}, {document},");
        eventually_eq(&what, planned.clone(), async || written()).await;
        hub.settle(&east).await;
        assert_eq!(written(), planned, "{what}");
        verbs.extend(planned.iter().map(|write| write[..6].to_owned()));
    }
    assert_eq!(Vec::from_iter(verbs), ["create", "delete", "update"]);
}

#[tokio::test]
async fn a_plan_lists_no_deletion_that_another_policys_doubt_would_stop() {
    let (hub, east) = cluster_with(tenants(&["shop"]), &[]).await;
    let settings = [keeps("settings", "settings", "DeleteIfCreated")];
    hub.apply(&settings[0]).await;
    hub.wait_for("east", "settings", State::Compliant).await;
    let deletion = ["delete configmaps shop/settings"];
    assert_eq!(plan(&hub, &settings, true).await, deletion);

    let unknowable = r#"{{ fromConfigMap "default" "absent" "name" }}"#;
    hub.apply(keeps("broken", unknowable, "None")).await;
    hub.wait_for("east", "broken", State::NonCompliant).await;
    assert_eq!(plan(&hub, &settings, true).await, [""; 0]);
    let audit = east.audit();
    hub.delete_confirmed(&settings[0]).await;
    hub.wait_for_message("east", "settings", State::Pending, "may want them")
        .await;
    audit.assert_no_writes();
}
