//! `muster ui`, in a real browser.

use muster_tests::{simulated::Simulation, *};

use super::{assert_shows, baseline, browser::Browser, command, team_policy, wait};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// The process, and the address that it printed.
pub async fn serve(hub: &Hub) -> (Process, String) {
    let ui = command(hub, "ui").spawn("ui");
    ui.wait_for_output("The dashboard is at").await;
    let url = ui.stdout().trim().to_owned();
    (ui, url)
}

#[tokio::test]
async fn the_dashboard_answers_only_on_loopback_and_with_its_token() {
    let hub = Hub::start().await;
    let (ui, url) = serve(&hub).await;
    let (address, token) = url.trim_start_matches("http://").split_once('/').unwrap();
    let status = async |path: &str| http_get(address, path).await.unwrap().0;
    assert_eq!(status(&format!("/{token}")).await, 200);
    assert_eq!(status(&format!("/{token}api/matrix")).await, 200);
    assert_eq!(status(&format!("/{token}api/apply")).await, 400);
    for path in [
        "/",
        "/api/matrix",
        &format!("/{}/api/matrix", "0".repeat(32)),
    ] {
        assert_eq!(status(path).await, 403, "{path}");
    }
    assert_shows(
        &command(&hub, "ui --listen")
            .arg(address)
            .run()
            .await
            .error(),
        &["cannot listen on", address],
    );
    assert!(ui.stop().await.success());
}

#[tokio::test]
async fn every_page_is_live_and_markup_stays_text() {
    let Some(mut browser) = Browser::start().await else {
        return;
    };
    let (hub, [east]) = fleet(["east"]).await;
    hub.apply(baseline()).await;
    wait(&hub, "").await;
    let (_ui, url) = serve(&hub).await;
    browser.open(&url).await;
    browser
        .wait_for(&[
            "Live",
            "1 of 1 connected",
            "default-deny",
            "Nothing needs attention",
        ])
        .await;

    let role = |note: &str| {
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role",
            "metadata": {"name": MARKUP, "namespace": "shop", "annotations": {"note": note}},
        })
    };
    east.create_namespace("shop", &[("tenant", "true")]).await;
    east.create(role("<script>alert(2)</script>")).await;
    let spec =
        json!({"remediationAction": "inform", "customMessage": {"noncompliant": "<b>look</b>"}});
    hub.apply(policy("audited", spec, role("plain"))).await;
    browser
        .wait_for(&["+ shop", "NonCompliant", "<b>look</b>"])
        .await;

    let diff = "note: <script>alert(2)</script>";
    for (link, parts) in [
        (
            "a.cell.NonCompliant",
            &[
                "Policy on a cluster",
                MARKUP,
                diff,
                "placement",
                "Recent transitions",
            ][..],
        ),
        (
            "a[href^='#object']",
            &["Role in shop on east", MARKUP, diff],
        ),
        (
            "a[href^='#namespace']",
            &[
                "shop on east",
                "NetworkPolicy shop/default-deny",
                "selection",
                MARKUP,
            ],
        ),
        (
            "h1 a[href^='#namespace']",
            &["on every cluster", "tenant-quota"],
        ),
        ("nav a[href='#clusters']", &["Worst first", "Connected"]),
        (
            "a[href^='#cluster?']",
            &["Kubernetes", "<b>look</b>", diff, "Selected namespaces"],
        ),
        (
            "nav a[href='#policies']",
            &["Worst first", "inform", "high"],
        ),
        (
            "main a[href$='default-deny']",
            &["Clusters, worst first", "enforce", "east"],
        ),
        ("nav a[href='#rolls']", &["MemberRoll", "*-scratch"]),
        (
            "a[href^='#roll?']",
            &["Members on east", "✓ shop", "support-access"],
        ),
        ("nav a[href='#feed']", &["newest first", "+ shop"]),
    ] {
        browser.click(link).await;
        browser.wait_for(parts).await;
        browser
            .screenshot(&link.replace(|letter: char| !letter.is_alphanumeric(), ""))
            .await;
        assert_eq!(
            browser
                .eval("document.querySelectorAll('main :is(img, script, .message b)').length")
                .await,
            0
        );
    }
    east.label_namespace("shop", "tenant", None).await;
    browser.wait_for(&["− shop"]).await;

    for key in ["/", "q", "u", "o", "Enter"] {
        browser.press(key).await;
    }
    browser
        .wait_for(&["Search", "tenant-quota", "a namespace named quo"])
        .await;
    browser.screenshot("search").await;
    browser.open(&format!("{url}#cluster?name={MARKUP}")).await;
    browser.wait_for(&[MARKUP]).await;

    browser.open(&format!("{url}#fleet")).await;
    hub.kill();
    browser.wait_for(&["Not live", "may be out of date"]).await;
    hub.restart().await;
    hub.apply(team_policy("after-restart", json!({}))).await;
    browser.wait_for(&["Live", "after-restart"]).await;
    assert_eq!(browser.exceptions, [] as [Value; 0]);
}

#[tokio::test]
async fn a_large_fleet_is_grouped_by_label_and_works_by_keyboard() {
    let Some(mut browser) = Browser::start().await else {
        return;
    };
    let hub = Hub::start().await;
    let fleet = Simulation::start(&hub, 60).await;
    hub.apply(baseline()).await;
    wait(&hub, "").await;
    let (_ui, url) = serve(&hub).await;
    browser.open(&url).await;
    browser.wait_for(&["60 of 60 connected", "region=r9"]).await;
    assert_eq!(
        browser
            .eval("document.querySelectorAll('.heat tbody tr').length")
            .await,
        10
    );

    browser
        .eval("document.querySelector('.heat tbody a').focus()")
        .await;
    for key in ["ArrowDown", "ArrowRight", "ArrowRight"] {
        browser.press(key).await;
    }
    fleet.set_verdicts(|cluster, policy| match (cluster, policy) {
        ("sim-0011", "default/default-deny") => State::NonCompliant,
        _ => State::Compliant,
    });
    // The focus stays where it was through the update.
    let focused = async || browser.eval("document.activeElement.ariaLabel").await;
    eventually_eq(
        "the focused cell",
        json!("default-deny on region=r1: 1 of 6 not compliant"),
        focused,
    )
    .await;
    browser.press("Enter").await;
    browser
        .wait_for(&["on clusters with region=r1", "sim-0011"])
        .await;

    let background = "getComputedStyle(document.body).backgroundColor";
    let before = browser.eval(background).await;
    browser.click("#theme").await;
    assert_ne!(browser.eval(background).await, before);
    assert_eq!(browser.exceptions, [] as [Value; 0]);
}
