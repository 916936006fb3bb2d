//! `status` and `report` for many clusters.

use muster_tests::{simulated::Simulation, *};
use quick_xml::{Reader, events::Event};

use super::{assert_shows, run, team_policy};

#[tokio::test]
async fn a_fleet_is_summed_worst_first_and_exported_whole() {
    let hub = Hub::start().await;
    let fleet = Simulation::start(&hub, 30).await;
    fleet.set_verdicts(|cluster, policy| match (cluster, policy) {
        ("sim-0020", "default/p07") => State::NonCompliant,
        ("sim-0021", "default/p07") => State::Waived,
        _ => State::Compliant,
    });
    hub.apply(
        (0..40)
            .map(|number| team_policy(&format!("p{number:02}"), json!({})))
            .collect::<Vec<_>>(),
    )
    .await;
    let totals = async || hub.status("", "").await.totals.unwrap().results.unwrap();
    eventually_where("every verdict", totals, |results| {
        results.compliant == 1198 && results.unknown == 0
    })
    .await;
    fleet.set_online(|cluster| cluster != "sim-0029");
    hub.wait_connected("sim-0029", false).await;

    let status = run(&hub, "status").await.exits(2).stdout;
    assert_shows(
        &status,
        &[
            "29 of 30 clusters",
            "MESSAGE sim-0020 default/p07 NonCompliant",
            "sim-0029 default/p00 Unknown",
            "The worst 50",
        ],
    );
    assert!(status.lines().count() < 60);
    assert_shows(
        &run(&hub, "status --by cluster").await.stdout,
        &[
            "LABELS sim-0020 NonCompliant",
            "sim-0029 Unknown disconnected",
        ],
    );
    assert_shows(
        &run(&hub, "status --by policy").await.stdout,
        &[
            "default/p07 NonCompliant",
            "1 NonCompliant, 1 Unknown, 1 Waived, 27 Compliant",
        ],
    );
    assert_eq!(
        run(&hub, "status -o json").await.json()["results"]
            .as_array()
            .unwrap()
            .len(),
        1200
    );
    run(&hub, "status -l region=r9").await.exits(3);
    run(&hub, "status -l region=r1").await.ok();

    let json = run(&hub, "report").await.exits(2).json();
    assert_eq!(json["results"].as_array().unwrap().len(), 1200);
    assert_eq!(
        json["totals"],
        json!({"compliant": 1158, "nonCompliant": 1, "pending": 0, "unknown": 40, "waived": 1})
    );
    assert_eq!(
        run(&hub, "report --state pending").await.exits(0).json()["results"],
        json!([])
    );
    assert_eq!(
        run(&hub, "report --cluster north").await.exits(1).stdout,
        ""
    );

    let csv = run(&hub, "report -o csv").await.exits(2).stdout;
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes())
        .into_records()
        .map(Result::unwrap)
        .collect();
    let (waived, away) = (&rows[21 * 40 + 7], &rows[1199]);
    assert_eq!(
        [&waived[0], &waived[1], &waived[2]],
        ["sim-0021", "default/p07", "Waived"]
    );
    assert_eq!(
        [&away[2], &away[5], &away[10]],
        ["Unknown", "", "Compliant"]
    );

    let elements = element_names(&run(&hub, "report -o junit").await.exits(2).stdout);
    let counts = ["testsuite", "testcase", "failure", "error", "skipped"]
        .map(|name| elements.iter().filter(|element| *element == name).count());
    assert_eq!(counts, [30, 1200, 1, 40, 1]);
}

fn element_names(xml: &str) -> Vec<String> {
    let mut reader = Reader::from_str(xml);
    let mut names = Vec::new();
    loop {
        match reader.read_event().expect("well-formed XML") {
            Event::Start(element) | Event::Empty(element) => {
                names.push(element.name().as_ref().to_owned())
            }
            Event::Eof => return names,
            _ => {}
        }
    }
}
