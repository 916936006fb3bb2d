# Example Prometheus rules. Scrape the port named `http` of the hub's and the agents' pods.
groups:
  - name: muster-hub
    rules:
      - alert: MusterHubHasNoLeader
        expr: absent(muster_hub_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No hub is serving. Agents keep enforcing, but get no changes.
      - alert: MusterClustersUnreachable
        expr: max(muster_hub_clusters{connected="false"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} clusters are not connected. Run `muster cluster list`."
      - alert: MusterPoliciesViolated
        expr: max(muster_hub_results{state="NonCompliant"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} results are not compliant. Run `muster status --state NonCompliant`."
      - alert: MusterPoliciesUnknown
        expr: max(muster_hub_results{state="Unknown"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} results have no verdict. Run `muster status --state Unknown`."
      - alert: MusterDeletionsHeld
        expr: max(muster_hub_held_deletions) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Deletions wait for approval. Run `muster get findings --held`.
      - alert: MusterStoreFailing
        expr: sum(increase(muster_hub_store_errors_total[10m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The hub cannot write to its store.
  - name: muster-agent
    rules:
      - alert: MusterAgentDisconnected
        expr: muster_agent_targets_connected < muster_agent_targets
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The agent cannot reach the hub, and enforces the last policies it got.
      - alert: MusterAgentCannotWatch
        expr: increase(muster_agent_watch_failures_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Watches keep failing, so some objects are neither judged nor repaired.
      - alert: MusterAgentFighting
        expr: increase(muster_agent_fights_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Something keeps undoing a policy. `muster status --violations` names it.
      - alert: MusterAgentCannotSaveState
        expr: increase(muster_agent_state_write_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The agent cannot save its policies, and would lose them on a restart.
