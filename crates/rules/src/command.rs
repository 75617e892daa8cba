//! Everything that can be asked of the rules. Commands are plain values, so that they can be queued or sent.

use std::collections::BTreeMap;
use std::sync::Arc;

use baryon_config::ServerSettings;
use baryon_model::*;
use rand::SeedableRng;
use rand::rngs::{StdRng, SysRng};
use serde::{Deserialize, Serialize};

use crate::router::{self, gateway, interface, routes, schedule};
use crate::subnet::prefixes;
use crate::{
    Caller, Context, Edit, Error, Managed, Result, agent, binding, budget, chassis, conversion, dns, flavor,
    nova_event, port, provider, quota, security, segment, topology, trunk,
};

/// A kind of record whose edits are commands.
pub trait Editable: Managed {
    fn wrap(edit: Edit<Self>) -> AnyEdit;
}

impl<R: Editable> From<Edit<R>> for Command {
    fn from(edit: Edit<R>) -> Self {
        Self::Edit(R::wrap(edit))
    }
}

macro_rules! edits {
    ($($record:ident),+ $(,)?) => {
        /// An [`Edit`] of any kind of record.
        #[derive(Debug, Serialize, Deserialize)]
        pub enum AnyEdit {
            $($record(Box<Edit<$record>>)),+
        }

        impl AnyEdit {
            fn run(self, cx: &mut Context) -> Result<Output> {
                match self {
                    $(Self::$record(edit) => edit.run(cx)),+
                }
            }
        }

        $(impl Editable for $record {
            fn wrap(edit: Edit<Self>) -> AnyEdit {
                AnyEdit::$record(Box::new(edit))
            }
        })+
    };
}

edits! {
    AddressGroup,
    AddressScope,
    Agent,
    Credential,
    DefaultRule,
    DefaultStatefulness,
    Flavor,
    FloatingIp,
    Network,
    NetworkSegment,
    Port,
    PortForwarding,
    QosPolicy,
    QosRule,
    RbacPolicy,
    Router,
    SecurityGroup,
    SecurityRule,
    SegmentRange,
    ServiceProfile,
    Subnet,
    SubnetPool,
    Trunk,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    Edit(AnyEdit),

    EditBinding(PortId, Host, binding::multiple::Action),
    AddInterface(RouterId, interface::InterfaceRequest),
    RemoveInterface(RouterId, interface::InterfaceRequest),
    AddRoutes(RouterId, Vec<Route>),
    RemoveRoutes(RouterId, Vec<Route>),
    EditGateways(RouterId, gateway::Action, Vec<gateway::GatewayRequest>),
    /// With a priority, if the agent is a chassis.
    ScheduleRouter(RouterId, AgentId, Option<u16>),
    PrioritizeChassis(RouterId, AgentId, u16),
    UnscheduleRouter(RouterId, AgentId),
    MoveRouter(RouterId, Provider),
    ScheduleNetwork(NetworkId, AgentId),
    UnscheduleNetwork(NetworkId, AgentId),
    AddSubports(TrunkId, Vec<trunk::SubportRequest>),
    RemoveSubports(TrunkId, Vec<trunk::SubportRequest>),
    AddPrefixes(SubnetPoolId, Vec<IpNet>),
    RemovePrefixes(SubnetPoolId, Vec<IpNet>),
    OnboardSubnets(SubnetPoolId, NetworkId),
    AddProfile(FlavorId, ServiceProfileId),
    RemoveProfile(FlavorId, ServiceProfileId),
    AddAddresses(AddressGroupId, Vec<IpNet>),
    RemoveAddresses(AddressGroupId, Vec<IpNet>),
    EnsureDefaultGroup(ProjectId),
    /// These two store what is built in or configured, so that it can be listed.
    StoreDefaultRules,
    StoreDefaultRanges,
    SetQuota {
        project: ProjectId,
        limits: BTreeMap<Kind, i64>,
        force: bool,
    },
    ResetQuota(ProjectId),
    AllocateTopology(ProjectId),
    DeleteTopology(ProjectId),

    RegisterAgent(Host, Software, Vec<Job>),
    SetAgentAlive(Host, bool),
    SetAgentStopped(Host),
    ObserveChassis(Vec<chassis::Observation>),
    /// What a host's back end has seen.
    Observe {
        host: Host,
        ports: Vec<binding::Observation>,
        routers: Vec<(RouterId, schedule::HaState)>,
    },
    /// The host is ready for these migrating guests. Each comes with its handover's secret.
    ObserveGates(Host, Vec<(PortId, Uuid)>),
    /// The hosts that these ports have vacated no longer claim them.
    ObserveReleases(Vec<PortId>),
    /// OVN is ready for these ports to move to or from a Linux bridge. Each comes with its generation.
    ObserveCrossings(Vec<(PortId, u64)>),
    /// OVN is ready for the next step of these routers, which are on their way to it.
    ObserveMovedRouters(Vec<RouterId>),
    /// What an external driver says is wrong with each of these routers, if anything.
    ObserveDriver(Text, Vec<(RouterId, Option<String>)>),
    /// An external driver of either kind has dialled in.
    RegisterDriver(Text, Software, Declaration),
    /// What an external mechanism driver answers, and what it has seen of the bindings that it made.
    ObserveMechanism(Text, Vec<binding::external::Reply>, Vec<binding::Observation>),
    /// Fails the bindings whose external driver has not answered in time.
    ExpireQuestions,
    /// Nova has these, or will never take them.
    ForgetNovaEvents(Vec<NovaEventId>),
    SettleDnsNames(Vec<dns::Settlement>),
    AdoptImport,
}

/// What a command tells its caller, beyond the records that it leaves.
#[derive(Debug, Serialize, Deserialize)]
pub enum Output {
    Nothing,
    /// One id for each item of an [`Edit::Create`].
    Created(Vec<Uuid>),
    Interface(interface::Interface),
    /// The project's automatic network.
    Topology(NetworkId),
}

impl Output {
    pub fn created(&self) -> &[Uuid] {
        if let Self::Created(ids) = self { ids } else { &[] }
    }
}

impl Command {
    fn run(self, cx: &mut Context) -> Result<Output> {
        match self {
            Self::Edit(edit) => return edit.run(cx),
            Self::EditBinding(port, host, action) => binding::multiple::run(cx, port, host, action)?,
            Self::AddInterface(router, request) => {
                return interface::add(cx, router, request).map(Output::Interface);
            }
            Self::RemoveInterface(router, request) => {
                return interface::remove(cx, router, request).map(Output::Interface);
            }
            Self::AddRoutes(router, routes) => routes::add(cx, router, routes)?,
            Self::RemoveRoutes(router, routes) => routes::remove(cx, router, &routes)?,
            Self::EditGateways(router, action, requests) => {
                router::edit_gateways(cx, router, action, requests)?
            }
            Self::ScheduleRouter(router, agent, priority) => router::add_agent(cx, router, agent, priority)?,
            Self::PrioritizeChassis(router, agent, priority) => {
                router::chassis::prioritize(cx, router, agent, priority)?
            }
            Self::UnscheduleRouter(router, agent) => router::remove_agent(cx, router, agent)?,
            Self::MoveRouter(router, to) => conversion::router::start(cx, router, to)?,
            Self::ScheduleNetwork(network, agent) => port::external::add_host(cx, network, agent)?,
            Self::UnscheduleNetwork(network, agent) => port::external::remove_host(cx, network, agent)?,
            Self::AddSubports(id, subports) => trunk::add(cx, id, &subports)?,
            Self::RemoveSubports(id, subports) => trunk::remove(cx, id, &subports)?,
            Self::AddPrefixes(pool, prefixes) => prefixes::add(cx, pool, prefixes)?,
            Self::RemovePrefixes(pool, prefixes) => prefixes::remove(cx, pool, prefixes)?,
            Self::OnboardSubnets(pool, network) => prefixes::onboard(cx, pool, network)?,
            Self::AddProfile(id, profile) => flavor::add_profile(cx, id, profile)?,
            Self::RemoveProfile(id, profile) => flavor::remove_profile(cx, id, profile)?,
            Self::AddAddresses(group, addresses) => security::address_group::add(cx, group, addresses)?,
            Self::RemoveAddresses(group, addresses) => security::address_group::remove(cx, group, addresses)?,
            Self::EnsureDefaultGroup(project) => drop(security::group::default_of(cx, &project)),
            Self::StoreDefaultRules => security::default_rule::store_built_in(cx),
            Self::StoreDefaultRanges => segment::range::store_defaults(cx),
            Self::SetQuota { project, limits, force } => quota::set(cx, &project, limits, force)?,
            Self::ResetQuota(project) => quota::reset(cx, &project)?,
            Self::AllocateTopology(project) => {
                return topology::allocate(cx, &project).map(Output::Topology);
            }
            Self::DeleteTopology(project) => topology::delete(cx, &project)?,
            Self::RegisterAgent(host, software, jobs) => agent::register(cx, &host, software, jobs),
            Self::SetAgentAlive(host, alive) => agent::set_alive(cx, &host, alive),
            Self::SetAgentStopped(host) => agent::set_stopped(cx, &host),
            Self::ObserveChassis(all) => all.into_iter().for_each(|seen| chassis::observe(cx, seen)),
            Self::Observe { host, ports, routers } => {
                ports.into_iter().for_each(|seen| binding::observe_own(cx, &host, seen));
                routers.into_iter().for_each(|(router, state)| schedule::observe(cx, &host, router, state));
            }
            Self::ObserveGates(host, gates) => gates
                .into_iter()
                .for_each(|(port, secret)| binding::multiple::observe_gate(cx, &host, port, secret)),
            Self::ObserveReleases(ports) => {
                let known = crate::context::ids(cx.ports.all_of(ports));
                known.into_iter().for_each(|id| cx.edit::<Port>(id, |port| port.vacated = None));
            }
            Self::ObserveCrossings(ports) => ports
                .into_iter()
                .for_each(|(id, generation)| binding::multiple::observe_crossing(cx, id, generation)),
            Self::ObserveMovedRouters(routers) => {
                routers.into_iter().for_each(|id| conversion::router::advance(cx, id))
            }
            Self::ObserveDriver(driver, routers) => {
                routers.into_iter().for_each(|(id, failure)| provider::observe(cx, &driver, id, failure));
            }
            Self::RegisterDriver(name, software, declared) => {
                binding::external::register(cx, &name, software, declared)
            }
            Self::ObserveMechanism(name, replies, ports) => {
                replies.into_iter().for_each(|reply| binding::external::take(cx, &name, reply));
                ports.into_iter().for_each(|seen| binding::external::observe(cx, &name, seen));
            }
            Self::ExpireQuestions => binding::external::expire(cx),
            Self::ForgetNovaEvents(events) => events.into_iter().for_each(|id| cx.remove::<NovaEvent>(id)),
            Self::SettleDnsNames(all) => all.into_iter().for_each(|it| dns::settle(cx, it)),
            Self::AdoptImport => crate::takeover::adopt(cx),
        }
        Ok(Output::Nothing)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub caller: Caller,
    pub command: Command,
}

impl Request {
    /// A command of the server's own.
    pub fn system(command: impl Into<Command>) -> Self {
        Self { caller: Caller { privileged: true, ..Caller::default() }, command: command.into() }
    }
}

/// The rules, as the store runs them.
pub struct Engine {
    settings: Arc<ServerSettings>,
    random: StdRng,
}

impl Engine {
    pub fn new(settings: Arc<ServerSettings>) -> Self {
        Self { settings, random: StdRng::try_from_rng(&mut SysRng).expect("the system has randomness") }
    }

    /// Makes the same ids and addresses in every run.
    pub fn seeded(settings: Arc<ServerSettings>, seed: u64) -> Self {
        Self { settings, random: StdRng::seed_from_u64(seed) }
    }
}

impl Apply for Engine {
    type Command = Request;
    type Output = Output;
    type Error = Error;

    fn author(Request { caller, .. }: &Request) -> Author {
        let Caller { user, project, request_id, user_name, .. } = caller.clone();
        Author { user, project, request_id, user_name }
    }

    fn apply(&mut self, txn: &mut Txn<'_>, Request { caller, command }: Request) -> Result<Output> {
        if !caller.privileged {
            txn.count_bytes();
        }
        let cx = &mut Context { txn, caller: &caller, settings: &self.settings, random: &mut self.random };
        let output = command.run(cx)?;
        crate::takeover::follow_hosts(cx);
        routes::ensure_still_valid(cx)?;
        trunk::follow_parents(cx);
        conversion::follow(cx);
        port::external::elect_hosts(cx);
        binding::external::restart_stale(cx);
        segment::dynamic::release_unused(cx);
        budget::check(cx)?;
        // Nova fails a boot if its event is lost, so the event shares the commit of the change.
        nova_event::queue(cx);
        dns::queue(cx)?;
        Ok(output)
    }
}

#[cfg(test)]
mod tests {
    use baryon_model::Uuid;

    use super::Command;
    use crate::testing::*;

    #[test]
    fn a_misspelt_field_is_an_error_for_every_kind_of_record() {
        let id = Uuid::nil();
        for (kind, mut new) in [
            ("AddressGroup", json!({})),
            ("Agent", json!({})),
            ("Credential", json!({"role": "agent", "digest": ""})),
            ("Flavor", json!({"service_type": ""})),
            ("FloatingIp", json!({"floating_network_id": id, "port_id": id})),
            ("Network", json!({"mtu": 0, "provider:network_type": "flat", "availability_zone_hints": []})),
            ("NetworkSegment", json!({"network_id": id, "network_type": "flat"})),
            ("Port", json!({"network_id": id, "security_groups": [], "binding:host_id": ""})),
            (
                "PortForwarding",
                json!({"floatingip_id": id, "protocol": "tcp", "internal_port_id": id, "internal_ip_address": "::"}),
            ),
            ("QosPolicy", json!({})),
            ("QosRule", json!({"qos_policy_id": id, "type": "dscp_marking"})),
            (
                "RbacPolicy",
                json!({"object_type": "network", "object_id": id, "action": "access_as_shared", "target_tenant": ""}),
            ),
            ("Router", json!({})),
            ("SecurityGroup", json!({})),
            ("SecurityRule", json!({"security_group_id": id, "direction": "egress"})),
            ("ServiceProfile", json!({})),
            ("Subnet", json!({"network_id": id, "ip_version": 4})),
            ("SubnetPool", json!({})),
        ] {
            let error =
                |command| serde_json::from_value::<Command>(command).err().map(|error| error.to_string());
            assert_eq!(error(create(kind, new.clone())), None, "{kind}");
            new["colour"] = "red".into();
            for command in [create(kind, new), update(kind, id, json!({"colour": "red"}))] {
                assert!(
                    error(command).is_some_and(|error| error.contains("unknown field `colour`")),
                    "{kind}"
                );
            }
        }
    }
}
