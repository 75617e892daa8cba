# Three tiers behind one router. Each tier lets in only the one before it.

terraform {
  required_providers {
    openstack = { source = "registry.terraform.io/hashicorp/openstack" }
  }
}

locals {
  tiers = {
    web = { number = 1, port = 443, from = null }
    app = { number = 2, port = 8080, from = "web" }
    db  = { number = 3, port = 5432, from = "app" }
  }
  guests = { for pair in setproduct(keys(local.tiers), [10, 11, 12]) : "${pair[0]}-${pair[1]}" => pair }
}

data "openstack_networking_network_v2" "public" {
  name = "public"
}

resource "openstack_networking_network_v2" "tier" {
  for_each = local.tiers
  name     = each.key
  tags     = ["tier", each.key]
}

resource "openstack_networking_subnet_v2" "tier" {
  for_each        = local.tiers
  name            = each.key
  network_id      = openstack_networking_network_v2.tier[each.key].id
  cidr            = "10.0.${each.value.number}.0/24"
  dns_nameservers = ["192.0.2.53", "192.0.2.1"]

  allocation_pool {
    start = "10.0.${each.value.number}.100"
    end   = "10.0.${each.value.number}.200"
  }
}

resource "openstack_networking_router_v2" "edge" {
  name                = "edge"
  external_network_id = data.openstack_networking_network_v2.public.id
}

resource "openstack_networking_router_interface_v2" "tier" {
  for_each  = local.tiers
  router_id = openstack_networking_router_v2.edge.id
  subnet_id = openstack_networking_subnet_v2.tier[each.key].id
}

resource "openstack_networking_router_route_v2" "office" {
  depends_on       = [openstack_networking_router_interface_v2.tier]
  router_id        = openstack_networking_router_v2.edge.id
  destination_cidr = "172.16.0.0/12"
  next_hop         = "10.0.2.10"
}

resource "openstack_networking_secgroup_v2" "tier" {
  for_each = local.tiers
  name     = each.key
}

resource "openstack_networking_secgroup_rule_v2" "tier" {
  for_each          = local.tiers
  security_group_id = openstack_networking_secgroup_v2.tier[each.key].id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = each.value.port
  port_range_max    = each.value.port
  remote_ip_prefix  = each.value.from == null ? "0.0.0.0/0" : null
  remote_group_id   = each.value.from == null ? null : openstack_networking_secgroup_v2.tier[each.value.from].id
}

resource "openstack_networking_port_v2" "guest" {
  for_each           = local.guests
  name               = each.key
  dns_name           = each.key
  network_id         = openstack_networking_network_v2.tier[each.value[0]].id
  security_group_ids = [openstack_networking_secgroup_v2.tier[each.value[0]].id]

  fixed_ip {
    subnet_id  = openstack_networking_subnet_v2.tier[each.value[0]].id
    ip_address = "10.0.${local.tiers[each.value[0]].number}.${each.value[1]}"
  }

  allowed_address_pairs {
    ip_address = "10.0.${local.tiers[each.value[0]].number}.9"
  }
}

resource "openstack_networking_floatingip_v2" "web" {
  depends_on = [openstack_networking_router_interface_v2.tier]
  pool       = "public"
  port_id    = openstack_networking_port_v2.guest["web-10"].id
}
