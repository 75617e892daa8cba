# promtool test rules monitoring/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a busy cloud that is well
    interval: 1m
    input_series:
      - {series: 'up{job="baryon", instance="a"}', values: 1x30}
      - {series: 'baryon_database_up{job="baryon", instance="a"}', values: 1x30}
      - {series: 'baryon_commands_failed_total{job="baryon", instance="a"}', values: 7x30}
      - {series: 'baryon_commit_duration_seconds_bucket{job="baryon", instance="a", le="0.5"}', values: 0+10x30}
      - {series: 'baryon_commit_duration_seconds_bucket{job="baryon", instance="a", le="1.0"}', values: 0+10x30}
      - {series: 'baryon_commit_duration_seconds_bucket{job="baryon", instance="a", le="+Inf"}', values: 0+10x30}
      - {series: 'baryon_http_requests_total{job="baryon", instance="a", status="200"}', values: 0+1000x30}
      - {series: 'baryon_http_requests_total{job="baryon", instance="a", status="503"}', values: 0+1x30}
      - {series: 'baryon_outbox_oldest_age_seconds{job="baryon", instance="a"}', values: 2x30}
      - {series: 'baryon_agents{job="baryon", instance="a", kind="l3", state="dead"}', values: 0x30}
      - {series: 'baryon_agents{job="baryon", instance="a", kind="l3", state="alive"}', values: 3x30}
      - {series: 'baryon_port_bindings{job="baryon", instance="a", state="failed"}', values: 0x30}
      - {series: 'baryon_routers_failed{job="baryon", instance="a"}', values: 0x30}
      - {series: 'baryon_watch_streams_dropped_total{job="baryon", instance="a"}', values: 4x30}
      - {series: 'baryon_ovn_connected{job="baryon", instance="a", database="northbound"}', values: 1x30}
      - {series: 'baryon_ovn_backlog_commits{job="baryon", instance="a"}', values: 5x30}
      - {series: 'baryon_ovn_revision{job="baryon", instance="a"}', values: 0+100x30}
      - {series: 'baryon_ovn_failing_resources{job="baryon", instance="a"}', values: 0x30}
      - {series: 'baryon_agent_connected{job="baryon", instance="a"}', values: 1x30}
      - {series: 'baryon_agent_pass_duration_seconds_count{job="baryon", instance="a"}', values: 0+6x30}
      - {series: 'baryon_leading{job="baryon", instance="a"}', values: 1x30}
      - {series: 'baryon_leading{job="baryon", instance="b"}', values: 0x30}
      - {series: 'baryon_ovn_connected{job="baryon", instance="b", database="northbound"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: []

  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: 'up{job="baryon", instance="a"}', values: 0x30}
      - {series: 'baryon_database_up{job="baryon", instance="a"}', values: 0x30}
      - {series: 'baryon_commands_failed_total{job="baryon", instance="a"}', values: 0+1x30}
      - {series: 'baryon_commit_duration_seconds_bucket{job="baryon", instance="a", le="0.5"}', values: 0+1x30}
      - {series: 'baryon_commit_duration_seconds_bucket{job="baryon", instance="a", le="1.0"}', values: 0+10x30}
      - {series: 'baryon_commit_duration_seconds_bucket{job="baryon", instance="a", le="+Inf"}', values: 0+10x30}
      - {series: 'baryon_http_requests_total{job="baryon", instance="a", status="200"}', values: 0+1000x30}
      - {series: 'baryon_http_requests_total{job="baryon", instance="a", status="503"}', values: 0+100x30}
      - {series: 'baryon_outbox_oldest_age_seconds{job="baryon", instance="a"}', values: 0+60x30}
      - {series: 'baryon_agents{job="baryon", instance="a", kind="l3", state="dead"}', values: 1x30}
      - {series: 'baryon_agents{job="baryon", instance="a", kind="l3", state="alive"}', values: 2x30}
      - {series: 'baryon_port_bindings{job="baryon", instance="a", state="failed"}', values: 1x30}
      - {series: 'baryon_routers_failed{job="baryon", instance="a"}', values: 1x30}
      - {series: 'baryon_watch_streams_dropped_total{job="baryon", instance="a"}', values: 0+1x30}
      - {series: 'baryon_ovn_connected{job="baryon", instance="a", database="northbound"}', values: 0x30}
      - {series: 'baryon_ovn_backlog_commits{job="baryon", instance="a"}', values: 0+5x30}
      - {series: 'baryon_ovn_revision{job="baryon", instance="a"}', values: 100x30}
      - {series: 'baryon_ovn_failing_resources{job="baryon", instance="a"}', values: 1x30}
      - {series: 'baryon_agent_connected{job="baryon", instance="a"}', values: 1x30}
      - {series: 'baryon_agent_pass_duration_seconds_count{job="baryon", instance="a"}', values: 9x30}
      - {series: 'baryon_leading{job="baryon", instance="a"}', values: 0x30}
      - {series: 'baryon_agent_connected{job="baryon", instance="b"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="BaryonProcessDown"}', value: 1}
          - {labels: '{alertname="BaryonNoLeader"}', value: 1}
          - {labels: '{alertname="BaryonDatabaseUnreachable"}', value: 1}
          - {labels: '{alertname="BaryonCommitsFailing"}', value: 1}
          - {labels: '{alertname="BaryonCommitsSlow"}', value: 1}
          - {labels: '{alertname="BaryonRequestsFailing"}', value: 1}
          - {labels: '{alertname="BaryonNovaEventsStuck"}', value: 1}
          - {labels: '{alertname="BaryonAgentsDead"}', value: 1}
          - {labels: '{alertname="BaryonBindingsFailed"}', value: 1}
          - {labels: '{alertname="BaryonRoutersFailed"}', value: 1}
          - {labels: '{alertname="BaryonStreamsDropped"}', value: 1}
          - {labels: '{alertname="BaryonOvnDisconnected"}', value: 1}
          - {labels: '{alertname="BaryonOvnStalled"}', value: 1}
          - {labels: '{alertname="BaryonOvnRejects"}', value: 1}
          - {labels: '{alertname="BaryonAgentCutOff"}', value: 1}
          - {labels: '{alertname="BaryonAgentStuck"}', value: 1}

  - name: two servers have a database each
    interval: 1m
    input_series:
      - {series: 'baryon_leading{job="baryon", instance="a"}', values: 1x30}
      - {series: 'baryon_leading{job="baryon", instance="b"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="BaryonSeveralLeaders"}', value: 1}
