# Neutron 29's default policy. A test compares it with the real one.

# Building blocks
- rules: [context_is_admin]
  check: role:admin
- rules: [context_with_global_access]
  check: "!"
- rules: [service_api]
  check: role:service
- rules: [owner]
  check: project_id:%(project_id)s
- rules: [admin_or_owner]
  check: rule:context_is_admin or rule:owner
- rules: [context_is_advsvc]
  check: role:advsvc
- rules: [admin_or_network_owner]
  check: rule:context_is_admin or project_id:%(network:project_id)s
- rules: [admin_owner_or_network_owner]
  check: rule:owner or rule:admin_or_network_owner
- rules: [network_owner]
  check: project_id:%(network:project_id)s
- rules: [admin_only]
  check: rule:context_is_admin
- rules: [regular_user]
  check: ""
- rules: [shared]
  check: field:networks:shared=True
- rules: [shared_address_scopes]
  check: field:address_scopes:shared=True
- rules: [default]
  check: rule:admin_or_owner
- rules: [admin_or_ext_parent_owner]
  check: rule:context_is_admin or project_id:%(ext_parent:project_id)s
- rules: [ext_parent_owner]
  check: project_id:%(ext_parent:project_id)s
- rules: [sg_owner]
  check: project_id:%(security_group:project_id)s

# Network
- rules: [external]
  check: field:networks:router:external=True
- rules: [create_network, create_network:port_security_enabled, create_network:tags, update_network,
    update_network:port_security_enabled, update_network:tags, delete_network, delete_network:tags]
  check: rule:admin_only or (role:member and project_id:%(project_id)s)
- rules: [create_network:shared, create_network:router:external, create_network:is_default,
    create_network:segments, create_network:provider:network_type, create_network:provider:physical_network,
    create_network:provider:segmentation_id, get_network:segments, get_network:provider:network_type,
    get_network:provider:physical_network, get_network:provider:segmentation_id, update_network:segments,
    update_network:shared, update_network:provider:network_type, update_network:provider:physical_network,
    update_network:provider:segmentation_id, update_network:router:external, update_network:is_default]
  check: rule:admin_only
- rules: [get_network]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s) or rule:service_api or rule:shared or
    rule:external or rule:context_is_advsvc
- rules: [get_network:tags]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s) or rule:shared or rule:external or
    rule:context_is_advsvc

# Subnet
- rules: [external_network]
  check: field:subnets:router:external=True
- rules: [create_subnet]
  check: rule:admin_only or (role:member and rule:network_owner)
- rules: [create_subnet:segment_id, get_subnet:segment_id, update_subnet:segment_id, update_subnet:leak_routes]
  check: rule:admin_only
# Neutron's defaults for these are admin_only, but it never asks them.
- rules: [create_subnet:service_types, update_subnet:service_types]
  check: "@"
- rules: [create_subnet:tags, update_subnet, update_subnet:tags, delete_subnet, delete_subnet:tags]
  check: role:member and project_id:%(project_id)s or rule:admin_only or (role:member and rule:network_owner)
- rules: [get_subnet]
  check: role:reader and project_id:%(project_id)s or rule:shared or rule:external_network or rule:admin_only
    or (role:reader and rule:network_owner) or rule:service_api
- rules: [get_subnet:tags]
  check: role:reader and project_id:%(project_id)s or rule:shared or rule:external_network or rule:admin_only
    or (role:reader and rule:network_owner)

# Address scope
- rules: [create_address_scope, update_address_scope, delete_address_scope]
  check: rule:admin_only or (role:member and project_id:%(project_id)s)
- rules: [create_address_scope:shared, update_address_scope:shared]
  check: rule:admin_only
- rules: [get_address_scope]
  check: rule:admin_only or role:reader and project_id:%(project_id)s or rule:shared_address_scopes

# Subnet pool
- rules: [shared_subnetpools]
  check: field:subnetpools:shared=True
- rules: [create_subnetpool, create_subnetpool:tags, update_subnetpool, update_subnetpool:tags,
    delete_subnetpool, delete_subnetpool:tags, onboard_network_subnets, add_prefixes, remove_prefixes]
  check: rule:admin_only or (role:member and project_id:%(project_id)s)
- rules: [create_subnetpool:shared, create_subnetpool:is_default, update_subnetpool:is_default]
  check: rule:admin_only
- rules: [get_subnetpool, get_subnetpool:tags]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s) or rule:shared_subnetpools

# Port
- rules: [network_device]
  check: "field:port:device_owner=~^network:"
- rules: [compute_device]
  check: "field:port:device_owner=~^compute:"
- rules: [baremetal_device]
  check: "field:port:device_owner=~^baremetal:"
- rules: [manila_device]
  check: "field:port:device_owner=~^manila:"
- rules: [admin_or_data_plane_int]
  check: rule:context_is_admin or role:data_plane_integrator
- rules: [create_port, create_port:fixed_ips, create_port:fixed_ips:subnet_id,
    update_port:fixed_ips:subnet_id]
  check: rule:admin_only or rule:service_api or role:member and rule:network_owner or rule:shared
- rules: [create_port:device_id, create_port:binding:vnic_type, update_port:device_id]
  check: rule:admin_only or (role:member and project_id:%(project_id)s) or rule:service_api
- rules: [create_port:device_owner, update_port:device_owner]
  check: not rule:network_device or rule:admin_only or rule:service_api or role:member and rule:network_owner
- rules: [create_port:mac_address, create_port:fixed_ips:ip_address, create_port:port_security_enabled,
    update_port:fixed_ips, update_port:fixed_ips:ip_address, update_port:port_security_enabled]
  check: rule:admin_only or rule:service_api or role:member and rule:network_owner
- rules: [create_port:binding:host_id, get_port:binding:vif_type, get_port:binding:vif_details,
    get_port:binding:host_id, get_port:binding:profile, update_port:binding:host_id]
  check: rule:admin_only or rule:service_api
- rules: [create_port:binding:profile, update_port:binding:profile]
  check: rule:service_api
- rules: [create_port:allowed_address_pairs, create_port:allowed_address_pairs:mac_address,
    create_port:allowed_address_pairs:ip_address, update_port:allowed_address_pairs,
    update_port:allowed_address_pairs:mac_address, update_port:allowed_address_pairs:ip_address]
  check: rule:admin_only or (role:member and rule:network_owner) or rule:service_api
- rules: [create_port:hints, create_port:trusted, get_port:resource_request, get_port:hints, get_port:trusted,
    update_port:hints, update_port:trusted]
  check: rule:admin_only
- rules: [create_port:tags, update_port:tags]
  check: rule:admin_only or (role:member and project_id:%(project_id)s) or rule:context_is_advsvc
- rules: [get_port]
  check: rule:admin_only or rule:service_api or role:reader and rule:network_owner or role:reader and
    project_id:%(project_id)s
- rules: [get_port:tags]
  check: rule:context_is_advsvc or rule:admin_only or (role:reader and rule:network_owner) or role:reader and
    project_id:%(project_id)s
- rules: [update_port, update_port:binding:vnic_type]
  check: rule:admin_only or rule:service_api or role:member and project_id:%(project_id)s
- rules: [update_port:mac_address]
  check: rule:admin_only or rule:service_api or role:manager and rule:network_owner
- rules: [update_port:data_plane_status]
  check: rule:admin_only or role:data_plane_integrator
- rules: [delete_port]
  check: rule:admin_only or rule:service_api or (service_roles:service and (role:member and rule:network_owner
    or role:member and project_id:%(project_id)s)) or (not rule:compute_device and not rule:baremetal_device
    and not rule:manila_device and (role:member and rule:network_owner or role:member and
    project_id:%(project_id)s))
- rules: [delete_port:tags]
  check: rule:context_is_advsvc or role:member and project_id:%(project_id)s or rule:admin_only or
    (role:member and rule:network_owner)

# Port bindings
- rules: [get_port_binding]
  check: rule:admin_only or rule:service_api
- rules: [create_port_binding, delete_port_binding, activate]
  check: rule:service_api

# Trunk
- rules: [create_trunk, create_trunk:tags, update_trunk, update_trunk:tags, delete_trunk, delete_trunk:tags,
    add_subports, remove_subports]
  check: rule:admin_only or (role:member and project_id:%(project_id)s)
- rules: [get_trunk, get_trunk:tags, get_subports]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s)

# Router
- rules: [create_router, create_router:external_gateway_info, create_router:external_gateway_info:network_id,
    create_router:tags, update_router, update_router:external_gateway_info,
    update_router:external_gateway_info:network_id, update_router:tags, delete_router, delete_router:tags,
    add_router_interface, remove_router_interface, add_extraroutes, remove_extraroutes, add_external_gateways,
    add_external_gateways:external_gateways, add_external_gateways:external_gateways:network_id,
    update_external_gateways, update_external_gateways:external_gateways,
    update_external_gateways:external_gateways:network_id, remove_external_gateways,
    remove_external_gateways:external_gateways]
  check: rule:admin_only or (role:member and project_id:%(project_id)s)
- rules: [create_router:distributed, create_router:ha, create_router:external_gateway_info:enable_snat,
    create_router:external_gateway_info:external_fixed_ips, create_router:enable_default_route_bfd,
    create_router:enable_default_route_ecmp, get_router:distributed, get_router:ha, update_router:distributed,
    update_router:ha, update_router:external_gateway_info:enable_snat,
    update_router:external_gateway_info:external_fixed_ips, update_router:enable_default_route_bfd,
    update_router:enable_default_route_ecmp, add_external_gateways:external_gateways:enable_snat,
    add_external_gateways:external_gateways:external_fixed_ips,
    update_external_gateways:external_gateways:enable_snat,
    update_external_gateways:external_gateways:external_fixed_ips]
  check: rule:admin_only
- rules: [get_router, get_router:tags]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s)

# Floating IP
- rules: [create_floatingip, create_floatingip:router_id, create_floatingip:tags, update_floatingip,
    update_floatingip:router_id, update_floatingip:tags, delete_floatingip, delete_floatingip:tags]
  check: rule:admin_only or (role:member and project_id:%(project_id)s)
- rules: [create_floatingip:floating_ip_address]
  check: rule:admin_only or (role:manager and project_id:%(project_id)s)
- rules: [get_floatingip, get_floatingip:tags]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s)

# Port forwarding
- rules: [create_floatingip_port_forwarding, update_floatingip_port_forwarding,
    delete_floatingip_port_forwarding]
  check: rule:admin_only or (role:member and rule:ext_parent_owner)
- rules: [get_floatingip_port_forwarding]
  check: rule:admin_only or (role:reader and rule:ext_parent_owner)

# Floating IP pools
- rules: [get_floatingip_pool]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s)

# Security group
- rules: [admin_or_sg_owner]
  check: rule:context_is_admin or project_id:%(security_group:project_id)s
- rules: [admin_owner_or_sg_owner]
  check: rule:owner or rule:admin_or_sg_owner
- rules: [shared_security_group]
  check: field:security_groups:shared=True
- rules: [rule_default_sg]
  check: field:security_group_rules:belongs_to_default_sg=True
- rules: [create_default_security_group]
  check: rule:admin_only or rule:service_api or role:reader and project_id:%(project_id)s
- rules: [create_security_group, create_security_group:tags, update_security_group,
    update_security_group:tags, delete_security_group, delete_security_group:tags]
  check: rule:admin_only or (role:member and project_id:%(project_id)s)
- rules: [get_security_group, get_security_group:tags]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s) or rule:shared_security_group
- rules: [create_security_group_rule, delete_security_group_rule]
  check: rule:admin_only or (role:member and rule:sg_owner)
- rules: [get_security_group_rule]
  check: rule:admin_only or (role:reader and rule:sg_owner)

# What new security groups start with
- rules: [create_default_security_group_rule, delete_default_security_group_rule]
  check: rule:admin_only
- rules: [get_default_security_group_rule]
  check: role:reader
- rules: [create_security_groups_default_statefulness, update_security_groups_default_statefulness,
    delete_security_groups_default_statefulness]
  check: rule:admin_only or (role:manager and project_id:%(project_id)s)
- rules: [get_security_groups_default_statefulness]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s)

# Address group
- rules: [shared_address_groups]
  check: field:address_groups:shared=True
- rules: [create_address_group, update_address_group, delete_address_group, add_addresses, remove_addresses]
  check: rule:admin_only or (role:member and project_id:%(project_id)s)
- rules: [get_address_group]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s) or rule:shared_address_groups

# RBAC
- rules: [restrict_wildcard]
  check: "(not field:rbac_policy:target_tenant=* and not field:rbac_policy:target_project=*) or
    rule:admin_only"
- rules: [create_rbac_policy, update_rbac_policy, delete_rbac_policy]
  check: rule:admin_only or (role:member and project_id:%(project_id)s)
- rules: [create_rbac_policy:target_tenant, update_rbac_policy:target_tenant]
  check: rule:admin_only or (not field:rbac_policy:target_tenant=* and not field:rbac_policy:target_project=*)
- rules: [create_rbac_policy:target_project, update_rbac_policy:target_project]
  check: rule:admin_only or not field:rbac_policy:target_project=*
- rules: [get_rbac_policy]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s)

# Quotas
- rules: [get_quota]
  check: rule:admin_only or (role:manager and project_id:%(project_id)s)
- rules: [update_quota, delete_quota]
  check: rule:admin_only

# Agent
- rules: [create_agent, get_agent, update_agent, delete_agent, create_dhcp-network, get_dhcp-networks,
    delete_dhcp-network, create_l3-router, get_l3-routers, update_l3-router, delete_l3-router,
    get_dhcp-agents, get_l3-agents]
  check: rule:admin_only

# Auto allocated topology
- rules: [get_auto_allocated_topology]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s)
- rules: [delete_auto_allocated_topology]
  check: rule:admin_only or (role:member and project_id:%(project_id)s)

# Flavor
- rules: [create_flavor, update_flavor, delete_flavor, create_service_profile, get_service_profile,
    update_service_profile, delete_service_profile, create_flavor_service_profile,
    delete_flavor_service_profile]
  check: rule:admin_only
- rules: [get_flavor]
  check: role:reader
- rules: [get_flavor_service_profile]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s)

# Service type
- rules: [get_service_provider]
  check: role:reader

# Availability zone
- rules: [get_availability_zone]
  check: role:reader

# IP availability
- rules: [get_network_ip_availability]
  check: rule:admin_only or rule:service_api

# Segment
- rules: [create_segment, get_segment, update_segment, delete_segment, create_network_segment_range,
    create_network_segment_range:tags, get_network_segment_range, get_network_segment_range:tags,
    update_network_segment_range, update_network_segment_range:tags, delete_network_segment_range,
    delete_network_segment_range:tags]
  check: rule:admin_only

# QoS
- rules: [shared_qos_policy]
  check: field:policies:shared=True
- rules: [get_policy, get_policy:tags]
  check: rule:admin_only or (role:reader and project_id:%(project_id)s) or rule:shared_qos_policy
- rules: [create_policy, create_policy:tags, update_policy, update_policy:tags, delete_policy,
    delete_policy:tags]
  check: rule:admin_only or (role:manager and project_id:%(project_id)s)
- rules: [get_rule_type]
  check: role:reader
- rules: [get_policy_bandwidth_limit_rule, get_policy_dscp_marking_rule, get_policy_minimum_bandwidth_rule,
    get_alias_bandwidth_limit_rule, get_alias_dscp_marking_rule, get_alias_minimum_bandwidth_rule,
    get_policy_packet_rate_limit_rule, get_policy_minimum_packet_rate_rule]
  check: rule:admin_only or (role:reader and rule:ext_parent_owner)
- rules: [create_policy_bandwidth_limit_rule, update_policy_bandwidth_limit_rule,
    delete_policy_bandwidth_limit_rule, create_policy_dscp_marking_rule, update_policy_dscp_marking_rule,
    delete_policy_dscp_marking_rule, create_policy_minimum_bandwidth_rule,
    update_policy_minimum_bandwidth_rule, delete_policy_minimum_bandwidth_rule,
    update_alias_bandwidth_limit_rule, delete_alias_bandwidth_limit_rule, update_alias_dscp_marking_rule,
    delete_alias_dscp_marking_rule, update_alias_minimum_bandwidth_rule, delete_alias_minimum_bandwidth_rule,
    create_policy_packet_rate_limit_rule, update_policy_packet_rate_limit_rule,
    delete_policy_packet_rate_limit_rule, create_policy_minimum_packet_rate_rule,
    update_policy_minimum_packet_rate_rule, delete_policy_minimum_packet_rate_rule]
  check: rule:admin_only or (role:manager and rule:ext_parent_owner)
- rules: [get_alias_minimum_packet_rate_rule]
  check: rule:get_policy_minimum_packet_rate_rule
- rules: [update_alias_minimum_packet_rate_rule]
  check: rule:update_policy_minimum_packet_rate_rule
- rules: [delete_alias_minimum_packet_rate_rule]
  check: rule:delete_policy_minimum_packet_rate_rule
