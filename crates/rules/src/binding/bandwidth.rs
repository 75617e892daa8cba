//! Bandwidth scheduling: what a port asks of Placement, what agents offer there, and whose bandwidth it got.
//!
//! Providers have the names and ids that Neutron gives them, so a cloud's allocations stay valid.

use baryon_model::{
    Agent, Bandwidth, Binding, Capacity, Demand, Direction, Job, Physnet, Port, QosRuleId, RuleDirection,
    Segment, Snapshot, Text, Uuid, VnicType,
};

use super::{LINUX_BRIDGE, OVN, SRIOV, sriov};
use crate::segment::routed;

const TUNNEL_TRAIT: &str = "CUSTOM_NETWORK_TUNNEL_PROVIDER";

/// One of the `request_groups` in a port's `resource_request`.
#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub id: Uuid,
    pub traits: Vec<String>,
    pub amounts: Vec<Amount>,
}

/// A resource class, and how much of it.
pub type Amount = (&'static str, u32);

/// One for the bandwidth that the port is promised, and one for the packet rate. A device gives the first, and the
/// host's switch the second.
pub fn requests(cloud: &Snapshot, port: &Port) -> Vec<Request> {
    let (mut bandwidths, mut packet_rates) = (Vec::new(), Vec::new());
    for rule in cloud.qos_rules_of(port) {
        match rule.demand {
            Demand::Minimum(direction, kbps @ 1..) => {
                bandwidths.push((rule.id, (resource_class(direction), kbps)))
            }
            Demand::PacketMinimum(direction, kpps @ 1..) => {
                packet_rates.push((rule.id, (packet_class(direction), kpps)))
            }
            _ => {}
        }
    }
    let physnet = || physnet_trait(routed::open_to(cloud, port).first().and_then(Segment::physnet));
    let groups =
        [(bandwidths, true), (packet_rates, false)].into_iter().filter(|(rules, _)| !rules.is_empty());
    let request = |(mut rules, needs_device): (Vec<(QosRuleId, Amount)>, bool)| {
        let id_of = |rules: &[(QosRuleId, _)]| {
            let ids = Vec::from_iter(rules.iter().map(|(id, _)| id.to_string()));
            Uuid::new_v5(&port.id.0, ids.join(":").as_bytes())
        };
        // Nova finds an allocation by this id. Neutron takes egress first, and release 0.1 went by the rules' ids.
        if !port.binding.profile.has_allocation_for(id_of(&rules)) {
            rules.sort_by_key(|(_, (class, _))| *class);
        }
        let (id, amounts) = (id_of(&rules), rules.into_iter().map(|(_, amount)| amount).collect());
        let traits =
            needs_device.then(physnet).into_iter().chain([vnic_trait(port.binding.vnic_type)]).collect();
        Request { id, traits, amounts }
    };
    groups.map(request).collect()
}

pub fn packet_class(direction: RuleDirection) -> &'static str {
    match direction {
        RuleDirection::Any => "NET_PACKET_RATE_KILOPACKET_PER_SEC",
        RuleDirection::Egress => "NET_PACKET_RATE_EGR_KILOPACKET_PER_SEC",
        RuleDirection::Ingress => "NET_PACKET_RATE_IGR_KILOPACKET_PER_SEC",
    }
}

pub fn resource_class(direction: Direction) -> &'static str {
    match direction {
        Direction::Egress => "NET_BW_EGR_KILOBIT_PER_SEC",
        Direction::Ingress => "NET_BW_IGR_KILOBIT_PER_SEC",
    }
}

/// The trait of a provider on this physical network, or without one, of tunnels.
pub fn physnet_trait(physnet: Option<&Physnet>) -> String {
    physnet.map_or(TUNNEL_TRAIT.into(), |physnet| custom_trait(&format!("PHYSNET_{physnet}")))
}

pub fn vnic_trait(vnic_type: VnicType) -> String {
    custom_trait(&format!("VNIC_TYPE_{vnic_type}"))
}

/// Each run of characters that a trait cannot hold becomes one underscore.
fn custom_trait(name: &str) -> String {
    let mut letters: Vec<char> = name
        .chars()
        .map(|it| if it.is_ascii_alphanumeric() { it.to_ascii_uppercase() } else { '_' })
        .collect();
    letters.dedup_by(|next, kept| (*next, *kept) == ('_', '_'));
    format!("CUSTOM_{}", String::from_iter(letters))
}

/// An agent that may offer bandwidth: a provider under its host's, with one under it for each device.
pub struct BandwidthProvider<'a> {
    pub driver: &'static str,
    pub vnic_types: &'static [VnicType],
    pub hypervisor: &'a Text,
    pub bandwidth: &'a Bandwidth,
    job: &'a Job,
    agent_type: &'static str,
    namespace: Uuid,
}

impl<'a> BandwidthProvider<'a> {
    pub fn of(agent: &'a Agent) -> Option<Self> {
        const NORMAL: &[VnicType] = &[VnicType::Normal];
        let (driver, vnic_types, bandwidth, agent_type, namespace) = match &agent.job {
            Job::LinuxBridge(job) => (
                LINUX_BRIDGE,
                NORMAL,
                &job.bandwidth,
                "Linux bridge agent",
                0x6f0b_52d4_9c1e_4a57_8d33_b1a7_e2c4_0f19,
            ),
            Job::Chassis(job) => (
                OVN,
                NORMAL,
                &job.bandwidth,
                "OVN Controller agent",
                0x5533_233b_800c_11eb_b1f4_0000_56b2_f5b8,
            ),
            Job::Sriov(job) => (
                SRIOV,
                sriov::VNIC_TYPES,
                &job.bandwidth,
                "NIC Switch agent",
                0x87f1_895c_73bb_11e8_9008_c4d9_87b2_a692,
            ),
            Job::Routed(_) | Job::Routing(_) | Job::Handover(_) | Job::OvnTaps(_) => return None,
        };
        let (hypervisor, namespace) =
            (bandwidth.hypervisor.as_ref().unwrap_or(&agent.host), Uuid::from_u128(namespace));
        Some(Self { driver, vnic_types, hypervisor, bandwidth, job: &agent.job, agent_type, namespace })
    }

    /// The id and the name of the agent's own provider.
    pub fn provider(&self) -> (Uuid, String) {
        let Self { hypervisor, agent_type, .. } = self;
        (Uuid::new_v5(&self.namespace, hypervisor.as_bytes()), format!("{hypervisor}:{agent_type}"))
    }

    /// The id and the name of a device's provider.
    pub fn provider_of(&self, Capacity { device, .. }: &Capacity) -> (Uuid, String) {
        let id = Uuid::new_v5(&self.namespace, format!("{}:{device}", self.hypervisor).as_bytes());
        (id, format!("{}:{device}", self.provider().1))
    }

    /// The devices that lead somewhere, each with its physical network, or with none for the tunnels.
    pub fn devices(&self) -> impl Iterator<Item = (&'a Capacity, Option<&'a Physnet>)> {
        let mappings = self.job.mappings();
        self.bandwidth.devices.iter().filter_map(move |capacity| {
            let mapped = mappings.iter().find(|(_, device)| **device == capacity.device);
            (mapped.is_some() || capacity.device == Capacity::TUNNELS)
                .then_some((capacity, mapped.map(|it| it.0)))
        })
    }
}

/// Where the scheduler has reserved a port's bandwidth.
pub(super) enum Reservation {
    Device {
        driver: &'static str,
        device: Text,
        physnet: Option<Physnet>,
    },
    /// With a provider that none of the host's agents has. An external driver may know it.
    Unknown(String),
}

pub(super) fn reservation(cloud: &Snapshot, binding: &Binding) -> Option<Reservation> {
    let providers =
        || cloud.agents.by_host(binding.host.clone()).filter_map(|agent| BandwidthProvider::of(agent));
    let mut allocated = binding.profile.allocation();
    // A packet rate is reserved with the agent itself, and ties the port to no device.
    allocated.retain(|id| providers().all(|provider| id.parse() != Ok(provider.provider().0)));
    let first = allocated.first()?;
    let found = providers().find_map(|provider| {
        let is_allocated =
            |capacity| allocated.iter().any(|id| id.parse() == Ok(provider.provider_of(capacity).0));
        let (capacity, physnet) = provider.devices().find(|(capacity, _)| is_allocated(capacity))?;
        Some(Reservation::Device {
            driver: provider.driver,
            device: capacity.device.clone(),
            physnet: physnet.cloned(),
        })
    });
    Some(found.unwrap_or_else(|| Reservation::Unknown(first.to_string())))
}

impl Reservation {
    /// Whether this driver may bring this segment to the guest.
    pub(super) fn admits(&self, name: &str, segment: &Segment) -> Result<(), String> {
        match self {
            Self::Device { driver, device, .. } if name != *driver => {
                Err(format!("the port's bandwidth is reserved on {device}, which belongs to {driver}"))
            }
            Self::Device { device, physnet, .. } if physnet.as_ref() != segment.physnet() => {
                Err(format!("the port's bandwidth is reserved on {device}, which does not carry the network"))
            }
            Self::Unknown(provider) if super::driver(name).is_some() => Err(format!(
                "the port's bandwidth is reserved on the provider {provider}, which is not this driver's"
            )),
            Self::Device { .. } | Self::Unknown(_) => Ok(()),
        }
    }

    /// Those of the segments that it admits. Fails if that is none.
    pub(super) fn narrow(&self, name: &str, segments: &[Segment]) -> Result<Vec<Segment>, String> {
        let admitted: Vec<_> = segments.iter().filter(|it| self.admits(name, it).is_ok()).cloned().collect();
        if admitted.is_empty() {
            segments.iter().try_for_each(|segment| self.admits(name, segment))?;
        }
        Ok(admitted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn a_request_has_neutrons_id_unless_its_allocation_was_made_under_the_other() {
        let mut cloud = Cloud::new("sriovnicswitch");
        let network = cloud.provider_network("flat", Some("physnet1"));
        for _ in 0..8 {
            let policy = cloud.create("QosPolicy", json!({}));
            let mut rules = ["egress", "ingress"].map(|direction| {
                let rule = json!({"qos_policy_id": policy, "type": "minimum_bandwidth", "min_kbps": 5, "direction": direction});
                cloud.create("QosRule", rule).to_string()
            });
            let mut port = Port::clone(&cloud.new_port(network, json!({"qos_policy_id": policy})));
            let id = |rules: &[String; 2]| Uuid::new_v5(&port.id.0, rules.join(":").as_bytes());
            assert_eq!(requests(&cloud.snapshot, &port)[0].id, id(&rules));

            rules.sort();
            let earlier = id(&rules);
            port.binding.profile =
                serde_json::from_value(json!({"allocation": {earlier.to_string(): "any"}})).unwrap();
            assert_eq!(requests(&cloud.snapshot, &port)[0].id, earlier);
        }
    }
}
