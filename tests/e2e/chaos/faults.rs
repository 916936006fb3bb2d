//! What goes wrong. A fault lasts until a later one undoes it, or until everything is healed.

use rand::prelude::*;

use super::*;

impl World {
    pub(super) async fn random_fault(&mut self) {
        let index = self.random.random_range(0..self.clusters.len());
        let (choice, hub_side) = (
            self.random.random_range(0..40),
            self.random.random_bool(0.5),
        );
        let cluster = &self.clusters[index];
        let (wire, side) = if hub_side {
            (&cluster.link, "hub")
        } else {
            (cluster.api.tcp(), "API server")
        };
        let what = match choice {
            0..3 => return self.kill_hub(),
            3..5 => return self.revive_hub().await,
            5..8 => {
                cluster.agent.kill();
                "kill the agent".into()
            }
            8..13 => {
                cluster.agent.start();
                "kill and start the agent".into()
            }
            13..15 => {
                cluster.agent.kill();
                std::fs::remove_file(cluster.agent.state_dir().join("agent/desired.bin")).ok();
                cluster.agent.start();
                "start the agent without its saved policies".into()
            }
            15 => {
                let plane = self
                    .management
                    .as_ref()
                    .filter(|_| hub_side)
                    .unwrap_or(&cluster.plane);
                let began = Instant::now();
                plane.restart().await;
                // A hub that cannot renew its Lease for 10 s stops itself, to be started again.
                if hub_side && self.management.is_some() && began.elapsed() > Duration::from_secs(5)
                {
                    self.hub.kill();
                }
                format!("kill and start the API server of {}", plane.name())
            }
            16..20 => {
                cluster
                    .api
                    .expire_watches(move |call| (call.resource == "namespaces") == hub_side);
                format!("expire watches (of namespaces: {hub_side})")
            }
            20..24 => {
                wire.cut();
                format!("cut the connections to the {side}")
            }
            24..26 => {
                wire.partition();
                format!("partition from the {side}")
            }
            26..28 => {
                wire.stall();
                format!("stall the connections to the {side}")
            }
            28..30 => {
                wire.throttle(4096);
                format!("throttle the connections to the {side}")
            }
            30..32 => {
                self.faults.push(cluster.api.hold_answers(Call::is_write));
                "withhold the answers to writes".into()
            }
            32 => {
                self.faults.push(cluster.api.fail(500, Call::is_write));
                "fail writes".into()
            }
            33..35 => {
                self.faults.push(
                    cluster
                        .api
                        .hold_events(move |call| (call.resource == "namespaces") == hub_side),
                );
                format!("withhold events (of namespaces: {hub_side})")
            }
            _ => return self.heal_connections(),
        };
        self.tally.faults += 1;
        self.note(format!("cluster {index}: FAULT {what}"));
    }

    pub(super) fn kill_hub(&mut self) {
        self.tally.faults += 1;
        self.note("FAULT kill the hub");
        self.hub.kill();
    }

    pub(super) async fn revive_hub(&mut self) {
        if !self.hub.is_running() {
            assert_eq!(self.hub.exit_status(), None, "the hub ended by itself");
            self.note("start the hub");
            // Its holder is dead, and waiting for it to expire would take most of a run.
            if let Some(management) = &self.management {
                management.delete("Lease", "default", "muster-hub").await;
            }
            self.hub.restart().await;
        }
    }

    fn heal_connections(&mut self) {
        self.note("heal the connections");
        self.faults.clear();
        for cluster in &self.clusters {
            cluster.link.heal();
            cluster.api.tcp().heal();
        }
    }

    pub(super) async fn heal(&mut self) {
        self.heal_connections();
        self.revive_hub().await;
        for Cluster { agent, .. } in self
            .clusters
            .iter()
            .filter(|cluster| !cluster.agent.is_running())
        {
            assert_eq!(agent.exit_status(), None, "an agent ended by itself");
            agent.start();
        }
        if self.model.roll_is_missing {
            self.apply_roll(self.model.roll.now().clone()).await;
            self.revive_hub().await;
        }
    }
}
