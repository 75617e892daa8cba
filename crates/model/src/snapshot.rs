//! The whole cloud at one revision. Cloning is cheap, and a clone never changes under its reader.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use uuid::Uuid;

use crate::*;

macro_rules! tables {
    ($($table:ident: $record:ident($id:ident) = $word:literal),+ $(,)?) => {
        #[derive(Clone, Default)]
        pub struct Snapshot {
            /// Names this store's line of history.
            pub epoch: Uuid,
            pub revision: u64,
            /// That of the store, which decides what the records may hold.
            pub format: Format,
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

        /// A record of any kind, for those who only write it out.
        #[derive(Clone, Copy, Serialize)]
        #[serde(untagged)]
        pub enum AnyRecord<'a> {
            $($record(&'a $record)),+
        }

        impl<'a> AnyRecord<'a> {
            pub fn meta(self) -> &'a Meta {
                match self {
                    $(Self::$record(record) => &record.meta),+
                }
            }
        }

        impl Change {
            /// The creation of the record that `input` holds. A clone's lists have no spare room.
            pub fn creation<'de, D: Deserializer<'de>>(kind: Kind, input: D) -> Result<Self, D::Error> {
                Ok(match kind {
                    $(Kind::$record => Self::$record(Delta::created(Arc::new($record::deserialize(input)?.clone())))),+
                })
            }

            /// The deletion of a record, to be completed by [`Snapshot::replay`].
            pub fn deletion(kind: Kind, id: Uuid) -> Self {
                match kind {
                    $(Kind::$record => Self::$record(Delta { id: id.into(), old: None, new: None })),+
                }
            }

            /// Nothing if the record was created.
            pub fn before(&self) -> Option<AnyRecord<'_>> {
                match self {
                    $(Self::$record(delta) => delta.old.as_deref().map(AnyRecord::$record)),+
                }
            }

            /// Nothing if the record was deleted.
            pub fn after(&self) -> Option<AnyRecord<'_>> {
                match self {
                    $(Self::$record(delta) => delta.new.as_deref().map(AnyRecord::$record)),+
                }
            }

            /// The project of its record.
            pub fn project(&self) -> ProjectId {
                self.after().or(self.before()).map(|record| record.meta().project.clone()).unwrap_or_default()
            }

            /// What this and a later change of the same record come to.
            pub fn followed_by(&self, later: &Self) -> Self {
                match self {
                    $(Self::$record(first) => {
                        let new = $record::delta(later).and_then(|it| it.new.clone());
                        Self::$record(Delta { new, ..first.clone() })
                    })+
                }
            }

            pub fn key(&self) -> (Kind, Uuid) {
                match self {
                    $(Self::$record(delta) => (Kind::$record, delta.id.into())),+
                }
            }
        }

        impl Snapshot {
            /// The snapshot that these creations make. It takes all cores.
            pub fn of(records: impl IntoIterator<Item = Change>) -> Self {
                $(let mut $table = Vec::new();)+
                for record in records {
                    match record {
                        $(Change::$record(delta) => $table.extend(delta.new.map(|new| (delta.id.into(), new)))),+
                    }
                }
                Self { $($table: Table::of($table),)+ ..Self::default() }
            }

            /// Returns how many index entries changed.
            pub fn apply(&mut self, change: &Change) -> u64 {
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

            pub fn undo(&mut self, change: &Change) {
                match change {
                    $(Change::$record(delta) => self.$table.set(delta.id.into(), delta.old.as_ref())),+
                };
            }

            /// Every record, as its creation.
            pub fn records(&self) -> impl Iterator<Item = Change> {
                std::iter::empty()$(.chain(self.$table.iter().cloned().map(Delta::created).map(Change::$record)))+
            }

            pub fn ids(&self, kind: Kind) -> Box<dyn Iterator<Item = Uuid> + '_> {
                match kind {
                    $(Kind::$record => Box::new(self.$table.iter().map(|record| record.id.into()))),+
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

tables! {
    address_groups: AddressGroup(AddressGroupId) = "address_group",
    address_scopes: AddressScope(AddressScopeId) = "address_scope",
    agents: Agent(AgentId) = "agent",
    credentials: Credential(CredentialId) = "credential",
    default_rules: DefaultRule(DefaultRuleId) = "default_security_group_rule",
    default_statefulness: DefaultStatefulness(DefaultStatefulnessId) = "default_statefulness",
    dns_names: DnsName(DnsNameId) = "dns_name",
    flavors: Flavor(FlavorId) = "flavor",
    floating_ips: FloatingIp(FloatingIpId) = "floatingip",
    imports: Import(ImportId) = "import",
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
    segment_ranges: SegmentRange(SegmentRangeId) = "network_segment_range",
    segments: NetworkSegment(SegmentId) = "segment",
    service_profiles: ServiceProfile(ServiceProfileId) = "service_profile",
    subnet_pools: SubnetPool(SubnetPoolId) = "subnetpool",
    subnets: Subnet(SubnetId) = "subnet",
    topologies: Topology(TopologyId) = "topology",
    trunks: Trunk(TrunkId) = "trunk",
}
