heat_template_version: wallaby
description: What an operator offers a project.

parameters:
  updated: {type: boolean}
conditions:
  updated: {get_param: updated}

resources:
  public:
    type: OS::Neutron::ProviderNet
    properties:
      name: public
      network_type: vlan
      physical_network: physnet1
      segmentation_id: 7
      router_external: true
      shared: false
      tags: {if: [updated, [new], [old]]}
      dns_domain: {if: [updated, public.test.]}
  public_subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: public}, cidr: 203.0.113.0/24, enable_dhcp: false}

  racks:
    type: OS::Neutron::ProviderNet
    properties: {name: racks, network_type: vlan, physical_network: physnet1, shared: false}
  rack:
    type: OS::Neutron::Segment
    properties:
      name: rack
      description: {if: [updated, new, old]}
      network: {get_resource: racks}
      network_type: flat
      physical_network: public
  rack_subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: racks}, segment: {get_resource: rack}, cidr: 10.2.0.0/24}

  scope:
    type: OS::Neutron::AddressScope
    properties: {name: {if: [updated, new, old]}, shared: true}
  pool:
    type: OS::Neutron::SubnetPool
    properties:
      name: pool
      address_scope: {get_resource: scope}
      shared: true
      prefixes: {if: [updated, [10.8.0.0/16, 10.10.0.0/16], [10.8.0.0/16]]}
      default_prefixlen: {if: [updated, 25, 24]}
      default_quota: 1024
      tags: [old]

  policy:
    type: OS::Neutron::QoSPolicy
    properties: {name: slow, shared: true, description: {if: [updated, new, old]}}
  limit:
    type: OS::Neutron::QoSBandwidthLimitRule
    properties:
      policy: {get_resource: policy}
      max_kbps: {if: [updated, 2000, 1000]}
      direction: {if: [updated, ingress, egress]}
  mark:
    type: OS::Neutron::QoSDscpMarkingRule
    properties: {policy: {get_resource: policy}, dscp_mark: {if: [updated, 16, 8]}}
  reserved:
    type: OS::Neutron::QoSPolicy
    properties: {name: reserved}
  minimum:
    type: OS::Neutron::QoSMinimumBandwidthRule
    properties: {policy: {get_resource: reserved}, min_kbps: {if: [updated, 200, 100]}}
  minimum_rate:
    type: OS::Neutron::QoSMinimumPacketRateRule
    properties: {policy: {get_resource: reserved}, min_kpps: {if: [updated, 20, 10]}}

  trunked:
    type: OS::Neutron::Net
  parent:
    type: OS::Neutron::Port
    properties: {network: {get_resource: trunked}}
  subport:
    type: OS::Neutron::Port
    properties: {network: {get_resource: trunked}}
  trunk:
    type: OS::Neutron::Trunk
    properties:
      name: trunk
      port: {get_resource: parent}
      sub_ports: [{port: {get_resource: subport}, segmentation_type: vlan, segmentation_id: {if: [updated, 6, 5]}}]

  grant:
    type: OS::Neutron::RBACPolicy
    properties:
      object_type: qos_policy
      object_id: {get_resource: reserved}
      action: access_as_shared
      target_tenant: {if: [updated, "*", {get_param: OS::project_id}]}
  quota:
    type: OS::Neutron::Quota
    properties: {project: demo, network: {if: [updated, 8, 7]}, port: -1, subnetpool: 1, rbac_policy: 5}
