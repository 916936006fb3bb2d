//! `cargo demo`: a small fleet on this machine.

use std::time::Instant;

use clap::Parser;
use muster_tests::baseline::{self, TENANT};
use muster_tests::observer::Observer;
use muster_tests::*;

const BASELINE: &str = "deploy/examples/tenant-baseline.yaml";

/// Runs two local control planes, a hub and two agents, and shows a new namespace getting its baseline.
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct Args {
    /// Exit at the end, instead of leaving the fleet running
    #[arg(long)]
    exit: bool,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    build_muster()?;
    Program::ApiServer.locate()?;

    step("Starting two Kubernetes control planes, a hub and two agents");
    let (hub, east, west) = tokio::join!(
        Hub::start(),
        ControlPlane::start("east"),
        ControlPlane::start("west")
    );
    let mut agents = Vec::new();
    for plane in [&east, &west] {
        plane.create_namespace("blog", TENANT).await;
        agents.push(hub.agent(plane.name(), plane.kubeconfig(), &[]).await);
    }

    step(&format!("muster apply -f {BASELINE}"));
    print!(
        "{}",
        hub.muster(&["apply", "-f"])
            .arg(repository_path(BASELINE))
            .run()
            .await
            .ok()
    );
    hub.wait_compliant().await;

    show_new_namespace(&hub, &east).await;

    step("muster status");
    hub.wait_compliant().await;
    print!("{}", hub.muster(&["status"]).run().await.ok());

    let dashboard = hub.muster(&["ui"]).spawn("dashboard");
    dashboard.wait_for_output("http://").await;
    if !args.exit {
        invite(&hub, [&east, &west], &dashboard);
        tokio::signal::ctrl_c().await?;
    }
    Ok(())
}

fn step(title: &str) {
    println!("\n== {title}");
}

async fn show_new_namespace(hub: &Hub, plane: &ControlPlane) {
    let objects = baseline::objects();
    let mut observers = Vec::new();
    for object in objects.chunks(1) {
        observers.push(Observer::start(plane, object, |_| None).await);
    }
    let watch = hub.muster(&["watch"]).spawn("watch");
    watch.wait_for_output("Watching").await;

    step(&format!(
        "Creating the namespace shop, labelled tenant=true, on {}",
        plane.name()
    ));
    let sent = Instant::now();
    plane.create_namespace("shop", TENANT).await;
    let mut arrivals = Vec::new();
    for (observer, object) in observers.iter().zip(&objects) {
        arrivals.push((observer.time_until(&["shop"], None, sent).await, object));
    }
    arrivals.sort_by_key(|(time, _)| *time);
    for (time, object) in arrivals {
        let milliseconds = time.as_secs_f64() * 1e3;
        println!(
            "after {milliseconds:5.1} ms  {} shop/{}",
            baseline::kind(object),
            metadata(object, "name")
        );
    }

    step("muster watch");
    watch.wait_for_output("+shop").await;
    print!("{}", watch.stdout());
}

fn invite(hub: &Hub, planes: [&ControlPlane; 2], dashboard: &Process) {
    let url = dashboard.stdout().trim().to_owned();
    let kubeconfig = merged_kubeconfig(&[&planes[0].admin("you"), &planes[1].admin("you")]);
    let [muster, kubectl] =
        [muster_binary(), Program::Kubectl.path()].map(|path| path.with_file_name(""));
    step("The fleet is yours. Ctrl-C stops it and removes everything.");
    println!(
        "
Dashboard: {url}

In another terminal:

  export KUBECONFIG='{}'
  export MUSTER_STATE_DIR='{}'
  export PATH='{}:{}':\"$PATH\"

  kubectl --context west create namespace wiki
  kubectl --context west label namespace wiki tenant=true
  kubectl --context west -n wiki get networkpolicy,rolebinding,limitrange,resourcequota,configmap
  kubectl --context west -n wiki delete networkpolicy default-deny   # it comes back
  muster status --member wiki",
        kubeconfig.display(),
        hub.state_dir().display(),
        muster.display(),
        kubectl.display(),
    );
}
