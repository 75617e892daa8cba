//! The keys of Neutron, its agents and its libraries that Baryon does not read.
//!
//! A row is sections, keys and a reason. A `*` at the end of a name stands for anything. Among the unsupported keys,
//! `key=a|b` lists the values that ask for nothing but what Baryon does anyway.

pub(super) type Row = (&'static str, &'static str, &'static str);

const LOGINS: &str = "keystone_authtoken nova placement designate";

/// Baryon would not do what these ask for.
#[rustfmt::skip]
pub(super) const UNSUPPORTED: &[Row] = &[
    ("DEFAULT", "core_plugin=ml2|neutron.plugins.ml2.plugin.Ml2Plugin", "ML2 is the only core plug-in"),
    ("DEFAULT",
     "service_plugins=router|ovn-router|qos|segments|trunk|network_segment_range|flavors|port_forwarding|placement|auto_allocate|tag|timestamp|\
      revisions|network_ip_availability|neutron.services.l3_router.l3_router_plugin.L3RouterPlugin",
     "Baryon loads no plug-ins: routers, flavors, QoS, segments, their ranges, trunks and port forwarding are always there"),
    ("ml2",
     "extension_drivers=port_security|qos|dns|dns_domain_ports|dns_domain_keywords|subnet_dns_publish_fixed_ip|\
      tag_ports_during_bulk_creation|uplink_status_propagation|port_device_profile|port_numa_affinity_policy",
     "Baryon loads no extension drivers: port security, QoS, DNS names and the ports' hints for Nova are always there"),
    ("agent", "extensions=qos|fip_qos|gateway_ip_qos|port_forwarding|metadata|dhcp", "the agent loads no extensions: QoS and port forwarding are always there"),
    ("DEFAULT", "api_extensions_path ipam_driver=internal", "Baryon loads no Python code"),
    ("DEFAULT", "config_source", "settings come from files alone: write the source's keys into one"),
    ("quotas", "quota_router_route=30", "[DEFAULT] max_routes limits each router's routes"),
    ("DEFAULT", "log_file log_dir logfile logdir log_config_append use_syslog=false", "the log goes to standard error"),
    ("DEFAULT", "router_distributed=false agent_mode=legacy", "there are no distributed routers"),
    ("agent", "enable_distributed_routing=false", "there are no distributed routers"),
    ("DEFAULT", "vlan_transparent=true vlan_qinq=true", "this is on wherever the back end can do it"),
    ("DEFAULT experimental", "ipv6_pd_enabled=false", "there is no prefix delegation"),
    ("DEFAULT", "ipv6_gateway", "a router's next hop is its external subnet's gateway"),
    ("ironic", "enable_notifications=false", "Ironic is sent no events"),
    ("oslo_messaging_notifications", "driver=noop", "Baryon sends no notifications to a message queue"),
    ("DEFAULT", "notification_driver=noop", "Baryon sends no notifications to a message queue"),
    ("DEFAULT", "default_availability_zones", "a router is limited to zones only by its own hints"),
    ("agent", "availability_zone=nova", "only OVN's gateway chassis have zones"),
    ("DEFAULT", "network_link_prefix", "links follow the request: see [oslo_middleware] enable_proxy_headers_parsing"),
    ("DEFAULT", "allow_bulk=true filter_validation=true allow_overlapping_ips=true", "this is always on"),
    ("DEFAULT", "enable_new_agents=true router_auto_schedule=true enable_metadata_proxy=true", "this is always on"),
    ("DEFAULT", "dnsmasq_config_file dnsmasq_txt_record", "DHCP and DNS are built in, without dnsmasq"),
    ("DEFAULT", "nova_metadata_ip", "write it as nova_metadata_host"),
    ("DEFAULT metadata", "nova_client_cert nova_client_priv_key", "Baryon shows no client certificate"),
    (LOGINS, "certfile keyfile", "Baryon shows no client certificate"),
    (LOGINS, "trust_id domain_id domain_name default_domain_id=default default_domain_name=default",
     "write the user, the project and the domain of each in this section"),
    (LOGINS, "tls_ciphers tls_min_version", "TLS is 1.2 or 1.3, with fixed ciphers"),
    ("ssl", "version ciphers", "TLS is 1.2 or 1.3, with fixed ciphers"),
    ("ssl", "ca_file", "callers' certificates are not checked"),
    ("keystone_authtoken", "delay_auth_decision=false enforce_token_bind=permissive|disabled", "a token is checked at once, and by Keystone alone"),
    ("metadata",
     "auth_ca_cert nova_metadata_host=127.0.0.1 nova_metadata_port=8775 metadata_proxy_shared_secret \
      nova_metadata_protocol=http nova_metadata_insecure=false",
     "move it to [DEFAULT]"),
    ("oslo_middleware", "http_basic_auth_user_file=/etc/htpasswd", "move it to [DEFAULT]"),
    ("os_vif_ovs", "per_port_bridge=false", "this section is Nova's: Baryon's key is in [ovn] and [ovs]"),
    ("metadata_rate_limiting", "rate_limit_enabled=false", "the limits on guests' requests are fixed"),
    ("oslo_policy", "enforce_new_defaults=true enforce_scope=true", "the defaults are always those with the roles reader, member and manager"),
    ("cors", "allowed_origin", "Baryon sends no CORS headers: add them in a proxy"),
    ("healthcheck", "disable_by_file_path disable_by_file_paths enable_by_file_paths allowed_source_ranges", "/healthcheck answers everybody, and looks at no file"),
    ("profiler oslo_middleware_tracing", "enabled=false", "Baryon exports metrics and no traces"),
    ("database", "connection_parameters", "put them after the ? of connection"),
    ("securitygroup", "enable_security_group=true", "groups are always enforced: turn port security off on a port or a network"),
    ("securitygroup",
     "firewall_driver=iptables|iptables_hybrid|openvswitch|neutron.agent.linux.iptables_firewall.IptablesFirewallDriver|\
      neutron.agent.linux.iptables_firewall.OVSHybridIptablesFirewallDriver",
     "groups are always enforced, by nftables or OVN, except on SR-IOV ports"),
    ("securitygroup", "permitted_ethertypes", "a port with port security sends only IP and ARP"),
    ("ml2", "external_network_type", "give provider:network_type when you create the network"),
    ("ml2", "tunnelled_network_rp_name=rp_tunnelled", "the name is fixed"),
    ("ml2_type_gre", "tunnel_id_ranges", "there are no GRE networks"),
    ("ml2_type_vxlan vxlan", "vxlan_group multicast_ranges", "tunnels use no multicast: each host is told its peers"),
    ("vxlan", "tos udp_srcport_min=0 udp_srcport_max=0", "the kernel chooses the tunnels' outer headers"),
    ("agent", "dscp dscp_inherit=false", "the kernel chooses the tunnels' outer headers"),
    ("macvtap", "physical_interface_mappings", "there is no macvtap agent"),
    ("ovs", "bridge_mappings local_ip resource_provider_bandwidths datapath_type=system",
     "there is no Open vSwitch agent: with OVN, this is set on the chassis with ovs-vsctl"),
    ("agent", "tunnel_types baremetal_smartnic=false", "there is no Open vSwitch agent: use OVN or Linux bridges"),
    ("ovs", "resource_provider_packet_processing_with_direction resource_provider_packet_processing_without_direction", "write it in [linux_bridge], or with OVN in the chassis's ovn-cms-options"),
    ("ovs", "igmp_snooping_enable=false", "multicast is flooded"),
    ("ovs", "ssl_key_file ssl_cert_file ssl_ca_cert_file", "the host's own database is reached without TLS"),
    ("ovs_driver sriov_driver", "vnic_type_prohibit_list", "each driver binds every vnic_type that it can"),
    ("sriov_nic", "exclude_devices", "the agent touches only the functions that ports are bound to"),
    ("sriov_nic linux_bridge", "resource_provider_hypervisors", "set resource_provider_default_hypervisor"),
    ("ovn", "ovn_dhcp4_global_options ovn_dhcp6_global_options", "set extra_dhcp_opts on the ports"),
    ("ovn",
     "dns_records_ovn_owned=false disable_ovn_dhcp_for_baremetal_ports=false localnet_learn_fdb=false \
      broadcast_arps_to_all_routers=true stateless_nat_enabled=false logical_switch_per_vlan_segment=false \
      live_migration_activation_strategy=rarp ha_failover_strategy=normal ovn_router_indirect_snat=true \
      bfd_min_rx=1000 bfd_min_tx=100 bfd_mult=3 mac_binding_age_threshold=300",
     "Baryon has no setting for this option of OVN's"),
    ("ovn_nb_global", "fdb_removal_limit=0 mac_binding_removal_limit=0", "set it on NB_Global with ovn-nbctl"),
    ("ovn_evpn", "bgp_as bgp_local_interface", "there is no BGP"),
    ("network_log", "local_output_log_base", "packets are not logged"),
];

/// These tune a part that Baryon does without.
#[rustfmt::skip]
pub(super) const NOT_NEEDED: &[Row] = &[
    ("DEFAULT",
     "transport_url control_exchange rpc_* executor_thread_pool_size dhcp_agent_notification send_events_interval",
     "Baryon uses no message queue"),
    ("oslo_messaging_* audit_middleware_notifications", "*", "Baryon uses no message queue"),
    ("DEFAULT",
     "api_workers api_paste_config wsgi_* backlog retry_until_window tcp_keepidle max_header_line client_socket_timeout \
      graceful_shutdown_timeout setproctitle backdoor_* periodic_* run_external_periodic_tasks http_retries",
     "Baryon is one process, with its own web server"),
    ("DEFAULT",
     "verbose log_* logging_* use_stderr use_journal syslog_log_facility max_logfile_* default_log_levels publish_errors \
      instance_format instance_uuid_format rate_limit_* fatal_deprecations watch_log_file",
     "debug and use_json are all that the log needs"),
    ("DEFAULT", "config_file config_dir", "files are named on the command line"),
    ("DEFAULT", "my_ip my_ipv6", "nothing refers to it"),
    ("DEFAULT",
     "interface_driver ovs_use_veth external_network_bridge resync_* num_sync_threads cleanup_on_shutdown \
      handle_internal_only_routers",
     "one agent does every job, and wires the host itself"),
    ("agent",
     "root_helper root_helper_daemon use_helper_for_ns_read kill_scripts_path check_child_processes_*",
     "the agent needs no helper"),
    ("agent",
     "report_interval log_agent_heartbeats polling_interval minimize_polling quitting_rpc_timeout",
     "the agent follows a stream, and its heartbeat is fixed"),
    ("agent securitygroup",
     "comment_iptables_rules debug_iptables_rules use_random_fully enable_ipset prevent_arp_spoofing",
     "the firewall is nftables or OVN"),
    ("agent vxlan", "l2_population", "each host is told its peers and their addresses"),
    ("agent", "arp_responder", "only the Open vSwitch agent reads it"),
    ("agent",
     "ovsdb_monitor_respawn_interval vxlan_udp_port dont_fragment drop_flows_on_start tunnel_csum explicitly_egress_direct",
     "only the Open vSwitch agent reads it"),
    ("ovs",
     "tunnel_bridge int_peer_patch_port tun_peer_patch_port of_* openflow_processed_per_port qos_meter_bandwidth \
      vhostuser_socket_dir bridge_mac_table_size trunk_enabled igmp_flood* resource_provider_*",
     "only the Open vSwitch agent reads it"),
    ("ovs_driver", "ovs_create_tap", "only the Open vSwitch driver reads it"),
    ("metadata", "provider_* host_proxy_listen_port", "only the Open vSwitch agent reads it"),
    ("ovs ovn",
     "ovsdb_debug ovsdb_timeout ovsdb_connection_timeout ovsdb_retry_max_interval ovsdb_log_level",
     "a broken connection is made again until it works"),
    ("ovn", "neutron_sync_mode", "the northbound database is always kept in order"),
    ("ovn", "ovn_l3_scheduler ovn_l3_mode ovn_emit_need_to_frag segment_bridge_*", "Baryon arranges OVN's routers and switches itself"),
    ("DEFAULT",
     "dhcp_driver dhcp_confs dhcp_load_type dhcp_agents_per_network dhcp_broadcast_reply network_scheduler_driver \
      network_auto_schedule allow_automatic_dhcp_failover enable_traditional_dhcp bulk_reload_interval dnsmasq_base_log_dir \
      dnsmasq_lease_max dnsmasq_enable_addr6_list enable_services_on_agents_with_admin_state_down radvd_user ra_confs \
      min_rtr_adv_interval max_rtr_adv_interval",
     "each host serves DHCP and advertisements to its own guests"),
    ("dhcp", "enable_ipv6 dhcp_renewal_time dhcp_rebinding_time", "each host serves DHCP and advertisements to its own guests"),
    ("DEFAULT",
     "enable_isolated_metadata force_metadata enable_metadata_network metadata_proxy_socket* metadata_proxy_user \
      metadata_proxy_group metadata_workers metadata_backlog metadata_port metadata_access_mark external_ingress_mark",
     "each host serves metadata to its own guests"),
    ("metadata_haproxy metadata_rate_limiting", "*", "each host serves metadata to its own guests"),
    ("DEFAULT",
     "l3_ha l3_ha_* ha_* min_l3_agents_per_router allow_automatic_l3agent_failover router_scheduler_driver \
      per_router_log_files router_log_files_in_ha_confs",
     "a router's hosts elect the active one, without keepalived"),
    ("DEFAULT", "dvr_base_mac enable_dvr host_dvr_for_dhcp", "it has an effect only with distributed routers"),
    ("DEFAULT", "driver measure_interval report_interval granular_traffic_data", "it has an effect only with the metering plug-in"),
    ("DEFAULT", "allowed_conntrack_helpers", "it has an effect only with the plug-in for conntrack helpers"),
    ("database",
     "engine backend sqlite_synchronous slave_connection asyncio_* synchronous_reader mysql_* connection_recycle_time \
      connection_debug connection_trace idle_timeout max_pool_size min_pool_size max_overflow pool_timeout max_retries \
      retry_interval use_db_reconnect db_*",
     "reads come from memory, and writes share one connection"),
    ("keystone_authtoken", "cache cache_* memcache* use_oslo_cache", "tokens are cached in memory"),
    ("cache", "*", "Baryon needs no outside cache"),
    (LOGINS,
     "auth_version http_request_max_retries include_service_catalog signing_dir collect_timing split_loggers",
     "it tunes Python's client"),
    ("quotas", "quota_driver track_quota_usage", "usage is always counted exactly"),
    ("experimental", "linuxbridge", "Linux bridges are no experiment here"),
    ("oslo_policy", "remote_*", "it has an effect only on http: checks"),
    ("os_vif_*", "*", "this section is Nova's"),
    ("oslo_concurrency oslo_reports oslo_versionedobjects privsep* sample_remote_file_source", "*", "it tunes a Python library"),
    ("cors healthcheck profiler* oslo_middleware_tracing ironic network_log ovn_evpn", "*",
     "it tunes a feature that Baryon lacks"),
];
