# Prometheus alert rules for Baryon. They expect one job for a cloud's servers and one for its agents, whose
# names start with "baryon". Every server counts the whole cloud, so those counts are joined with max.
groups:
  - name: baryon-servers
    rules:
      - alert: BaryonProcessDown
        expr: up{job=~"baryon.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Guests keep their traffic. Look at the service and its log on that machine.

      - alert: BaryonNoLeader
        expr: sum by (job) (baryon_leading) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No server leads
          description: OVN and Nova hear of no change. Run `baryon db status`.

      - alert: BaryonSeveralLeaders
        expr: sum by (job) (baryon_leading) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} servers lead"
          description: They do not share one database. Compare their `[database] connection`.

      - alert: BaryonDatabaseUnreachable
        expr: baryon_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database"
          description: It answers every request with 503. Its log has the cause.

      - alert: BaryonCommitsFailing
        expr: increase(baryon_commands_failed_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot store changes"
          description: Its log has the database's error. Look for a full disk first.

      - alert: BaryonCommitsSlow
        expr: histogram_quantile(0.9, rate(baryon_commit_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the commits on {{ $labels.instance }} take over half a second"
          description: Every write waits for one. Look at the database's disk and load.

      - alert: BaryonRequestsFailing
        expr: |
          sum by (job, instance) (rate(baryon_http_requests_total{status=~"5.."}[5m]))
            / sum by (job, instance) (rate(baryon_http_requests_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests"
          description: 503 is overload, or an outage of Keystone or the database. 500 is a bug, and is in the log.

  - name: baryon-cloud
    rules:
      - alert: BaryonNovaEventsStuck
        expr: max by (job) (baryon_outbox_oldest_age_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "An event for Nova has waited {{ $value | humanizeDuration }}"
          description: Boots and migrations time out without it. The leading server's log says why Nova is not reached.

      - alert: BaryonAgentsDead
        expr: max by (job, kind) (baryon_agents{state="dead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Dead agents of the kind {{ $labels.kind }}: {{ $value }}"
          description: No port binds there. `openstack network agent list` names them. Delete those that are gone for good.

      - alert: BaryonBindingsFailed
        expr: max by (job) (baryon_port_bindings{state="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Ports that no driver could bind: {{ $value }}"
          description: Their `binding:vif_type` is `binding_failed`. `baryon doctor port ID` gives each driver's reason.

      - alert: BaryonRoutersFailed
        expr: max by (job) (baryon_routers_failed) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Routers that have failed: {{ $value }}"
          description: Their status is ERROR, and `status_reason` says why.

      - alert: BaryonStreamsDropped
        expr: increase(baryon_watch_streams_dropped_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "Agents or drivers cannot keep up with {{ $labels.instance }}"
          description: Each must then load its whole plan again. The server's log names them.

      - alert: BaryonOvnDisconnected
        expr: max by (job, database) (baryon_ovn_connected) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No server is connected to OVN's {{ $labels.database }} database"
          description: New ports do not become ACTIVE. The leading server's log has the cause.

      - alert: BaryonOvnStalled
        expr: baryon_ovn_backlog_commits > 0 and changes(baryon_ovn_revision[2m]) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Changes do not reach OVN
          description: "{{ $value }} commits wait for the northbound database. Look at its load."

      - alert: BaryonOvnRejects
        expr: baryon_ovn_failing_resources > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Resources that OVN will not take: {{ $value }}"
          description: "The log of {{ $labels.instance }} names each, with the cause."

  - name: baryon-agents
    rules:
      - alert: BaryonAgentCutOff
        expr: baryon_agent_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} follows no server"
          description: Its guests keep their traffic, and get no changes. Its log has the cause.

      - alert: BaryonAgentStuck
        expr: increase(baryon_agent_pass_duration_seconds_count[2m]) == 0 and baryon_agent_connected == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The agent on {{ $labels.instance }} has stopped wiring its host"
          description: It makes a pass every 10 s when it is well. Restarting it loses no traffic.
