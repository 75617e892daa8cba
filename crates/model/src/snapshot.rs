//! The whole cloud at one revision. Cloning is cheap, and a clone never changes under its reader.

use std::sync::Arc;

use uuid::Uuid;

use crate::*;

macro_rules! tables {
    ($($table:ident: $record:ident($id:ident) = $word:literal),+ $(,)?) => {
        #[derive(Clone, Default)]
        pub struct Snapshot {
            /// Names this store's line of history.
            pub epoch: Uuid,
            pub revision: u64,
            $(pub $table: Table<$record>),+
        }

        crate::words! {
            /// The kinds of record, by the names that they are stored under.
            Kind { $($record = $word),+ }
        }

        /// One record's creation, update or deletion.
        #[derive(Debug, Clone)]
        pub enum Change {
            $($record(Delta<$record>)),+
        }

        impl Change {
            /// The creation of a record that was stored as `json`.
            pub fn from_stored(kind: Kind, json: &str) -> serde_json::Result<Self> {
                Ok(match kind {
                    $(Kind::$record => Self::$record(Delta::created(Arc::new(serde_json::from_str(json)?)))),+
                })
            }

            /// The deletion of a record, to be completed by [`Snapshot::replay`].
            pub fn deletion(kind: Kind, id: Uuid) -> Self {
                match kind {
                    $(Kind::$record => Self::$record(Delta { id: id.into(), old: None, new: None })),+
                }
            }

            /// The record as it was stored before. Nothing if it was created.
            pub fn to_stored_before(&self) -> Option<serde_json::Result<String>> {
                match self {
                    $(Self::$record(delta) => delta.old.as_ref().map(serde_json::to_string)),+
                }
            }

            /// The resulting record as it is stored. Nothing if it was deleted.
            pub fn to_stored(&self) -> Option<serde_json::Result<String>> {
                match self {
                    $(Self::$record(delta) => delta.new.as_ref().map(serde_json::to_string)),+
                }
            }

            pub fn is_creation(&self) -> bool {
                match self {
                    $(Self::$record(delta) => delta.old.is_none()),+
                }
            }

            pub fn key(&self) -> (Kind, Uuid) {
                match self {
                    $(Self::$record(delta) => (Kind::$record, delta.id.into())),+
                }
            }
        }

        impl Snapshot {
            pub fn apply(&mut self, change: &Change) {
                match change {
                    $(Change::$record(delta) => self.$table.set(delta.id.into(), delta.new.as_ref())),+
                }
            }

            /// Applies a change of which only the result is known, and returns it with the record it replaced.
            pub fn replay(&mut self, change: &Change) -> Change {
                let whole = match change {
                    $(Change::$record(delta) => {
                        Change::$record(Delta { old: self.$table.get(delta.id).cloned(), ..delta.clone() })
                    })+
                };
                self.apply(&whole);
                whole
            }

            pub(crate) fn undo(&mut self, change: &Change) {
                match change {
                    $(Change::$record(delta) => self.$table.set(delta.id.into(), delta.old.as_ref())),+
                }
            }

            /// What every record has, for callers that know its kind only at run time.
            pub fn meta(&self, kind: Kind, id: Uuid) -> Option<&Meta> {
                match kind {
                    $(Kind::$record => self.$table.get(id.into()).map(|record| &record.meta)),+
                }
            }

            /// How many records of a kind the project has.
            pub fn count(&self, kind: Kind, project: &str) -> u64 {
                match kind {
                    $(Kind::$record => self.$table.count_of(project)),+
                }
            }
        }

        $(impl Record for $record {
            type Id = $id;
            const KIND: Kind = Kind::$record;

            fn id(&self) -> $id {
                self.id
            }

            fn meta(&self) -> &Meta {
                &self.meta
            }

            fn meta_mut(&mut self) -> &mut Meta {
                &mut self.meta
            }

            fn table(snapshot: &Snapshot) -> &Table<Self> {
                &snapshot.$table
            }

            fn change(delta: Delta<Self>) -> Change {
                Change::$record(delta)
            }

            fn delta(change: &Change) -> Option<&Delta<Self>> {
                if let Change::$record(delta) = change { Some(delta) } else { None }
            }
        })+
    };
}

impl Kind {
    /// Where the stored JSON holds secrets, as JSON pointers. The history leaves them out.
    pub fn secrets(self) -> &'static [&'static str] {
        match self {
            Self::Credential => &["/digest"],
            Self::Port => &["/migration/handover/secret"],
            Self::Router => &["/placement/election_token"],
            _ => &[],
        }
    }
}

tables! {
    address_groups: AddressGroup(AddressGroupId) = "address_group",
    agents: Agent(AgentId) = "agent",
    credentials: Credential(CredentialId) = "credential",
    flavors: Flavor(FlavorId) = "flavor",
    floating_ips: FloatingIp(FloatingIpId) = "floatingip",
    mechanism_drivers: MechanismDriver(MechanismDriverId) = "mechanism_driver",
    networks: Network(NetworkId) = "network",
    nova_events: NovaEvent(NovaEventId) = "notice",
    port_forwardings: PortForwarding(PortForwardingId) = "port_forwarding",
    ports: Port(PortId) = "port",
    qos_policies: QosPolicy(QosPolicyId) = "qos_policy",
    qos_rules: QosRule(QosRuleId) = "qos_rule",
    quotas: Quota(QuotaId) = "quota",
    rbac_policies: RbacPolicy(RbacPolicyId) = "rbac_policy",
    routers: Router(RouterId) = "router",
    security_groups: SecurityGroup(SecurityGroupId) = "security_group",
    security_rules: SecurityRule(SecurityRuleId) = "security_group_rule",
    segments: NetworkSegment(SegmentId) = "segment",
    service_profiles: ServiceProfile(ServiceProfileId) = "service_profile",
    subnet_pools: SubnetPool(SubnetPoolId) = "subnetpool",
    subnets: Subnet(SubnetId) = "subnet",
    topologies: Topology(TopologyId) = "topology",
}
