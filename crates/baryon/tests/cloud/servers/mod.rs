//! The server as an operator runs it: several of them, crashing, overloaded, and backed up.

mod agent;
mod backup;
mod balanced;
mod durability;
mod faults;
mod neighbours;
mod overload;
mod trio;
mod upgrade;

const VXLAN: &str = "[ml2]\ntenant_network_types = vxlan\n[ml2_type_vxlan]\nvni_ranges = 1:9999";
const NO_QUOTAS: &str = "[quotas]\nquota_network = -1\nquota_subnet = -1\nquota_port = -1";
