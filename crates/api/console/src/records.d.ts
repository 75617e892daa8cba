// What the console reads of the API's answers. An optional field is one that the policy may hide.

interface Named {
  id: string;
  name: string;
}

interface Owned extends Named {
  project_id: string;
  admin_state_up: boolean;
}

interface Network extends Owned {
  mtu: number;
  shared: boolean;
  "router:external": boolean;
  ipv4_address_scope?: string | null;
  ipv6_address_scope?: string | null;
  "provider:network_type"?: string;
  "provider:physical_network"?: string | null;
  "provider:segmentation_id"?: number | null;
}

interface Subnet extends Named {
  network_id: string;
  cidr: string;
  gateway_ip: string | null;
  enable_dhcp: boolean;
}

interface FixedIp {
  ip_address: string;
}

interface Router extends Owned {
  status: string;
  status_reason?: string;
  flavor_id: string | null;
  routes: {destination: string; nexthop: string}[];
  external_gateway_info: Gateway | null;
  external_gateways?: Gateway[];
}

interface Gateway {
  network_id: string;
  enable_snat: boolean;
  external_fixed_ips: FixedIp[];
}

interface Outage {
  router_id: string;
  finding: Finding | null;
}

interface Trunk extends Named {
  port_id: string;
  sub_ports: {port_id: string; segmentation_id: number}[];
}

interface Port extends Owned {
  revision_number: number;
  network_id: string;
  status: string;
  mac_address: string;
  fixed_ips: FixedIp[];
  device_id: string;
  device_owner: string;
  "binding:host_id"?: string;
  "binding:vif_type"?: string;
  "binding:profile"?: {migrating_to?: unknown};
  /** The console's own: every agent of its host is dead, so its status is old. */
  isStranded?: boolean;
}

interface WholePort extends Port {
  port_security_enabled: boolean;
  security_groups: string[];
  "binding:vnic_type": string;
}

interface FloatingIp {
  id: string;
  floating_ip_address: string;
  floating_network_id: string;
  port_id: string | null;
  port_forwardings?: PortForwarding[];
}

interface PortForwarding {
  protocol: string;
  internal_port_id: string;
  external_port: number | null;
  external_port_range: string;
}

interface SecurityRule {
  direction: "ingress" | "egress";
  ethertype: string;
  protocol: string | null;
  port_range_min: number | null;
  port_range_max: number | null;
  remote_ip_prefix: string | null;
  remote_group_id: string | null;
  remote_address_group_id: string | null;
}

interface SecurityGroup extends Named {
  security_group_rules: SecurityRule[];
}

interface Agent {
  host: string;
  agent_type: string;
  alive: boolean;
  admin_state_up: boolean;
  release?: string | null;
  heartbeat_timestamp: string;
  configurations: Record<string, unknown>;
}

interface Driver {
  name: string;
  connected: boolean;
  elsewhere: boolean;
  behind: boolean;
  sent_revision: number;
  reported_revision: number | null;
  last_report: number | null;
}

interface Binding {
  host: string;
  vnic_type: string;
  vif_details: {connectivity?: string; bound_drivers?: Record<string, string>};
}

interface Finding {
  level: "ok" | "warning" | "error";
  subject: string;
  text: string;
  advice: string | null;
}

interface CloudDiagnosis {
  findings: Finding[];
  servers: {address: string | null; release: string; leads: boolean}[];
  format: string;
  waiting_events: number;
}

type Tally = Record<"linuxbridge" | "both" | "ovn", number>;

interface Conversion {
  is_on: boolean;
  hosts: {host: string; backend: string}[];
  ports: Tally;
  networks: Tally;
  routers: Tally;
  next: string;
}

interface BindingDiagnosis {
  host: string;
  vif_type: string;
  wired: boolean;
  reason: string | null;
  waiting_for: string | null;
  refusals: {driver: string; reason: string}[];
}

interface PortDiagnosis {
  bindings: BindingDiagnosis[];
  findings: Finding[];
  migration: {from: string; to: string} | null;
}

interface RouterDiagnosis {
  provider: string | null;
  candidates: string[];
  /** The preferred one first. */
  chassis: string[];
  active: string | null;
}

interface Change {
  changed_at: string;
  action: "create" | "update" | "delete";
  user_id: string;
  user_name: string;
  request_id: string;
  changes: Difference[];
}

interface Difference {
  field: string;
  before: unknown;
  after: unknown;
}

interface Step {
  kind: "port" | "network" | "router" | "security_group" | "floatingip" | "outside";
  id: string | null;
  text: string;
  stops: boolean;
  advice: string | null;
}

interface Trace {
  verdict: "delivered" | "left" | "dropped";
  seen_as: string | null;
  request: Step[];
  reply: Step[];
}
