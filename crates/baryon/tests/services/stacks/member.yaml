heat_template_version: wallaby
description: What a project's member builds on the operator's stack.

parameters:
  updated: {type: boolean}
conditions:
  updated: {get_param: updated}
  initial: {not: updated}

resources:
  net:
    type: OS::Neutron::Net
    properties:
      name: web
      dns_domain: web.test.
      qos_policy: {if: [updated, slow]}
      value_specs: {mtu: {if: [updated, 1300, 1400]}}
      tags: [old]
  subnet:
    type: OS::Neutron::Subnet
    properties:
      name: web
      network: {get_resource: net}
      cidr: 10.0.0.0/24
      allocation_pools: [{start: 10.0.0.100, end: {if: [updated, 10.0.0.250, 10.0.0.200]}}]
      dns_nameservers: {if: [updated, [192.0.2.53]]}
      host_routes: {if: [updated, [], [{destination: 10.7.0.0/16, nexthop: 10.0.0.9}]]}
  # Heat follows a change of tags alone with an update that has no attributes.
  subnet6:
    type: OS::Neutron::Subnet
    properties:
      name: web6
      network: {get_resource: net}
      ip_version: 6
      cidr: 2001:db8::/64
      ipv6_address_mode: dhcpv6-stateful
      ipv6_ra_mode: dhcpv6-stateful
      tags: {if: [updated, [new], [old]]}
  back_net:
    type: OS::Neutron::Net
  back_subnet:
    type: OS::Neutron::Subnet
    properties: {name: back, network: {get_resource: back_net}, subnetpool: pool, prefixlen: 26}

  group:
    type: OS::Neutron::SecurityGroup
    properties:
      name: web
      rules:
        - {protocol: tcp, port_range_min: 80, port_range_max: {if: [updated, 81, 80]}, remote_ip_prefix: 0.0.0.0/0}
        - {protocol: icmp}
        - {ethertype: IPv6, protocol: icmpv6, remote_mode: remote_group_id}
        - {direction: egress, protocol: udp, port_range_min: 53, port_range_max: 53}
  # Heat looks for a group's ports before it changes this.
  spare_group:
    type: OS::Neutron::SecurityGroup
    properties: {name: spare, stateful: {if: [updated, false, true]}}
  rule:
    type: OS::Neutron::SecurityGroupRule
    properties:
      security_group: {get_resource: spare_group}
      remote_group: {get_resource: group}
      port_range_min: 22
      port_range_max: {if: [updated, 23, 22]}

  first:
    type: OS::Neutron::Port
    properties:
      name: first
      network: {get_resource: net}
      fixed_ips: [{subnet: {get_resource: subnet}, ip_address: 10.0.0.11}]
      security_groups: {if: [initial, [{get_resource: group}]]}
      allowed_address_pairs: {if: [updated, [{ip_address: 10.0.0.99}]]}
      dns_name: {if: [updated, new, old]}
      qos_policy: {if: [initial, slow]}
  second:
    type: OS::Neutron::Port
    properties:
      name: second
      network: {get_resource: net}
      fixed_ips: [{ip_address: 10.0.0.12}, {subnet: {get_resource: subnet6}}]
  # Another MAC makes Heat replace the port, and hand its address to the new one.
  replaced:
    type: OS::Neutron::Port
    properties:
      name: replaced
      network: {get_resource: net}
      fixed_ips: [{ip_address: 10.0.0.13}]
      mac_address: {if: [updated, "02:00:00:00:00:02", "02:00:00:00:00:01"]}
  back_gateway:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: back_net}
      fixed_ips: [{ip_address: {get_attr: [back_subnet, gateway_ip]}}]

  router:
    type: OS::Neutron::Router
    properties: {name: edge, external_gateway_info: {network: public}, tags: {if: [updated, [new], [old]]}}
  back_router:
    type: OS::Neutron::Router
    properties: {name: back, external_gateway_info: {if: [initial, {network: public}]}}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  port_interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: back_router}, port: {get_resource: back_gateway}}
  interface6:
    type: OS::Neutron::RouterInterface
    condition: updated
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet6}}
  routes:
    type: OS::Neutron::ExtraRouteSet
    properties:
      router: {get_resource: router}
      routes: [{destination: {if: [updated, 10.92.0.0/16, 10.91.0.0/16]}, nexthop: 10.0.0.9}]
  # This type rewrites all of a router's routes, so it must not share one with a set.
  route:
    type: OS::Neutron::ExtraRoute
    properties:
      router_id: {get_resource: back_router}
      destination: {if: [updated, 10.94.0.0/16, 10.93.0.0/16]}
      nexthop: {get_attr: [back_subnet, allocation_pools, 0, end]}
    depends_on: port_interface

  floating:
    type: OS::Neutron::FloatingIP
    depends_on: interface
    properties:
      floating_network: public
      port_id: {if: [initial, {get_resource: first}]}
      value_specs: {description: direct}
  associated:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, value_specs: {description: associated}}
  third:
    type: OS::Neutron::Port
    properties: {network: {get_resource: net}, fixed_ips: [{ip_address: 10.0.0.14}, {ip_address: 10.0.0.15}]}
  association:
    type: OS::Neutron::FloatingIPAssociation
    depends_on: interface
    properties:
      floatingip_id: {get_resource: associated}
      port_id: {get_resource: third}
      fixed_ip_address: {if: [updated, 10.0.0.15, 10.0.0.14]}
  forwarded:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, value_specs: {description: forwarded}}
  forwarding:
    type: OS::Neutron::FloatingIPPortForward
    depends_on: interface
    properties:
      floating_ip: {get_resource: forwarded}
      protocol: tcp
      external_port: {if: [updated, 2223, 2222]}
      internal_port: {get_resource: second}
      internal_ip_address: 10.0.0.12
      internal_port_number: 22
