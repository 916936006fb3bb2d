//! Single large events: a flood of Secrets, a rotation, a plan.

use std::time::Instant;

use muster_tests::measure::{Figure, Unit};
use muster_tests::observer::Observer;
use muster_tests::*;

use super::Sheet;
use crate::subjects::{self, FLOOR, MUSTER, Muster, usage, wait_until_quiet};
use crate::workload::{self, FIRST, Stage, secret, tenant_policy};

const ORIGINAL: &str = "b25l";
/// The values that muster and then the floor spread, in base64.
pub const ROTATED: [&str; 2] = ["dHdv", "c2l4"];

pub fn pull_secret(value: &str) -> Value {
    secret("pull-secret", value)
}

pub async fn unrelated_secrets(count: usize, figures: &mut Vec<Figure>) {
    let Stage { plane, .. } = &Stage::new(10).await;
    let wanted = |number| tenant_policy(&secret(&format!("wanted-{number}"), ORIGINAL));
    let muster = Muster::converged(plane, wanted(0)).await;
    let sheet = &mut Sheet::new(MUSTER, figures);
    sheet.count("unrelated Secrets of 16 KiB", count);
    let mut note = async |when: &str| {
        muster.wait().await;
        wait_until_quiet(plane, &muster.agent).await;
        sheet.add(
            &format!("peak memory {when}"),
            usage(&muster.agent).peak_mib,
            Unit::Mebibytes,
        );
    };
    note("before, with 1 policy").await;

    let padding = "eHh4".repeat((16 << 10) / 3);
    plane
        .create_all((0..count).map(|number| secret(&format!("unrelated-{number}"), &padding)))
        .await;
    note("once they exist").await;
    muster
        .hub
        .apply((1..60).map(wanted).collect::<Vec<_>>())
        .await;
    note("with 60 policies").await;
    muster.agent.kill();
    muster.hub.wait_connected(plane.name(), false).await;
    muster.agent.start();
    note("of an agent that starts among them").await;
}

pub async fn rotation(tenants: usize, figures: &mut Vec<Figure>) {
    const WORK: &str = "rotated Secret to its last copy";
    let Stage { plane, tenants } = &Stage::new(tenants).await;
    plane.create(secret("source", ORIGINAL)).await;
    let copy = pull_secret(r#"{{ fromSecret "default" "source" "token" }}"#);
    let muster = Muster::converged(plane, tenant_policy(&copy)).await;
    let observer = Observer::start(plane, &[copy], |secret| {
        secret.data["data"]["token"].as_str()
    })
    .await;
    wait_until_quiet(plane, &muster.agent).await;

    let sheet = &mut Sheet::new(MUSTER, figures);
    sheet.count("copies", tenants.len());
    let rotate = async |value| {
        let start = Instant::now();
        plane
            .patch(
                "Secret",
                "default",
                "source",
                json!({"data": {"token": value}}),
            )
            .await;
        observer.time_until(tenants, Some(value), start).await
    };
    let audit = plane.audit();
    sheet.time(WORK, rotate(ROTATED[0]).await);
    wait_until_quiet(plane, &muster.agent).await;
    sheet.count("writes", audit.writes().len());
    sheet.count("dry runs", audit.matching(Call::is_dry_run).len());
    sheet.count(
        "gets and lists",
        audit
            .matching(|call| matches!(&*call.verb, "get" | "list"))
            .len(),
    );
    drop(muster);

    let floor = subjects::floor(plane, "rotate");
    floor.wait_for_output(crate::floor::READY).await;
    wait_until_quiet(plane, &floor).await;
    Sheet::new(FLOOR, figures).time(WORK, rotate(ROTATED[1]).await);
}

pub async fn plan(tenants: usize, figures: &mut Vec<Figure>) {
    let Stage { plane, .. } = &Stage::new(tenants).await;
    let mut policies = workload::policies(FIRST);
    policies[0]["spec"]["pruneObjectBehavior"] = "DeleteIfCreated".into();
    let muster = Muster::converged(plane, &policies[0]).await;
    wait_until_quiet(plane, &muster.agent).await;

    let sheet = &mut Sheet::new(MUSTER, figures);
    sheet.count("namespaces", tenants);
    let audit = plane.audit();
    let plans = [
        (
            "muster plan: a new policy",
            &["plan"][..],
            policies[1].to_text(),
        ),
        (
            "muster plan: four new policies",
            &["plan"],
            policies.to_text(),
        ),
        (
            "muster plan: deleting a policy",
            &["plan", "--delete"],
            policies[0].to_text(),
        ),
    ];
    for (work, command, documents) in plans {
        let start = Instant::now();
        muster
            .hub
            .muster(command)
            .args(["-f", "-"])
            .stdin(documents)
            .run()
            .await
            .exits(2);
        sheet.time(work, start.elapsed());
    }
    sheet.count("writes", audit.writes().len());
}
