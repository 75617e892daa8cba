//! Reads a router's namespace, and carries out the steps that [`diff`] finds.

use std::collections::{BTreeMap, BTreeSet};

use baryon_host_kernel::{
    Address, Error, Kernel, Link, LinkKind, Namespace, Result, Route, Setting, conntrack, nft, sysctl,
};
use baryon_model::{IpNet, RouterId};

use crate::announce;
use crate::config::{Hop, RouterConfig, RouterInterface};
use crate::diff::{Actual, ActualInterface, Role, Step, diff};
use crate::nat::Flow;
use crate::ovn::Switch;
use crate::rules::Rules;

/// Under `net/`. Interfaces inherit the defaults when they are made.
const SYSCTLS: &[(&str, &str)] = &[
    ("ipv4/ip_forward", "1"),
    // Routes with several next hops share out connections, not whole pairs of hosts.
    ("ipv4/fib_multipath_hash_policy", "1"),
    ("ipv6/fib_multipath_hash_policy", "1"),
    // A guest that followed a redirect would skip NAT.
    ("ipv4/conf/all/send_redirects", "0"),
    ("ipv4/conf/default/send_redirects", "0"),
    // An interface answers for its own addresses, and asks from one in the right subnet.
    ("ipv4/conf/all/arp_ignore", "1"),
    ("ipv4/conf/all/arp_announce", "2"),
    // Removing an address must not take others of its subnet along.
    ("ipv4/conf/all/promote_secondaries", "1"),
    // Guests may route for prefixes that the router has no route back to, whatever the host itself allows.
    ("ipv4/conf/all/rp_filter", "0"),
    ("ipv4/conf/default/rp_filter", "0"),
    ("ipv6/conf/all/disable_ipv6", "0"),
    // Neutron leaves link-local addresses to keepalived.
    ("ipv6/conf/all/addr_gen_mode", "0"),
    ("ipv6/conf/all/forwarding", "1"),
    ("ipv6/conf/default/accept_ra", "0"),
    // A takeover must not wait for duplicate detection, nor lose an address to a holder that is on its way out.
    ("ipv6/conf/all/accept_dad", "0"),
    ("ipv6/conf/default/accept_dad", "0"),
    // A standby's interfaces are down.
    ("ipv6/conf/all/keep_addr_on_down", "1"),
    // Otherwise a connection that began while no standby listened would end unannounced.
    ("netfilter/nf_conntrack_events", "1"),
];

pub struct RouterNamespace {
    namespace: Namespace,
    inside: Kernel,
}

pub fn name(id: RouterId) -> String {
    format!("qrouter-{id}")
}

impl RouterNamespace {
    pub fn open(id: RouterId) -> Result<Option<Self>> {
        Namespace::open(&name(id))?.map(Self::enter).transpose()
    }

    /// Safe to repeat.
    pub fn create(id: RouterId) -> Result<Self> {
        let this = Self::enter(Namespace::create(&name(id))?)?;
        this.namespace.run(set_sysctls)?;
        this.set("lo", Setting::Up(true))?;
        Ok(this)
    }

    fn enter(namespace: Namespace) -> Result<Self> {
        Ok(Self { inside: namespace.kernel()?, namespace })
    }

    /// The interfaces go first: a shell that somebody left in the namespace would keep them, and the router, alive.
    pub fn delete(self) -> Result<()> {
        self.observe()?.interfaces.into_keys().try_for_each(|interface| self.remove_interface(&interface))?;
        Namespace::delete(self.namespace.name())
    }

    /// Changes with every nftables transaction in the namespace, whoever makes it.
    pub fn rules_generation(&self) -> Result<u32> {
        self.namespace.run(nft::generation)
    }

    pub fn load(&self, rules: &Rules) -> Result<()> {
        self.namespace.run(|| {
            nft::run(&rules.script())?;
            let table = conntrack::Table::open()?;
            let is_stale = |tracked: &_| Flow::of(tracked).is_some_and(|flow| rules.nat.is_stale(&flow));
            table.list()?.iter().map(|it| it.flow).filter(is_stale).try_for_each(|flow| table.remove(&flow))
        })
    }

    /// Of IPv4. While it is off, the router drops packets without a word.
    pub fn set_forwarding(&self, on: bool) -> Result<()> {
        self.namespace.run(|| sysctl::set("net/ipv4/ip_forward", if on { "1" } else { "0" }))
    }

    /// Carries on past a step that fails, so that one bad route does not take the rest of the router with it.
    pub fn converge(&self, config: &RouterConfig, role: Role) -> Result<()> {
        let steps = diff(config, role, &self.observe()?);
        let mut outcomes: Vec<_> = steps.iter().map(|step| self.apply(step, config)).collect();
        for (name, &RouterInterface { port, mtu, ref switch, .. }) in &config.interfaces {
            let plug = |switch: &Switch| switch.plug(&self.namespace, name, port, mtu, role == Role::Active);
            outcomes.extend(switch.as_ref().map(plug));
        }
        if role == Role::Active && steps.iter().any(Step::needs_announcement) {
            self.announce();
        }
        outcomes.into_iter().collect()
    }

    pub fn announce(&self) {
        announce::in_background(self.namespace.name());
    }

    fn observe(&self) -> Result<Actual> {
        let (addresses, mut actual) = (self.inside.addresses()?, Actual::default());
        let mut names = BTreeMap::new();
        let is_ours =
            |it: &Link| it.kind == LinkKind::Veth && matches!(it.name.get(..3), Some("qr-" | "qg-"));
        for Link { index, name, mac, mtu, up, .. } in self.inside.links()?.into_iter().filter(is_ours) {
            let own = addresses.iter().filter(|address| address.link == index && !address.is_link_local());
            let addresses = own.map(|address| address.net).collect();
            names.insert(Some(index), name.clone());
            actual.interfaces.insert(name, ActualInterface { mac, mtu, up, addresses });
        }
        for route in self.inside.routes()? {
            if let Some(interface) = names.get(&route.link) {
                let hop = Hop { interface: interface.clone(), via: route.gateway };
                actual.routes.entry(route.destination).or_default().insert(hop);
            }
        }
        Ok(actual)
    }

    fn apply(&self, step: &Step, config: &RouterConfig) -> Result<()> {
        match step {
            Step::AddInterface(name) => self.add_interface(name, &config.interfaces[name].port.tap_name()),
            Step::RemoveInterface(interface) => self.remove_interface(interface),
            Step::SetMac(interface, mac) => self.set(interface, Setting::Mac(*mac)),
            Step::SetMtu(interface, mtu) => self.set(interface, Setting::Mtu(*mtu)),
            Step::SetUp(interface, up) => self.set(interface, Setting::Up(*up)),
            Step::AddAddress(interface, net) => self.inside.add_address(self.address(interface, *net)?),
            Step::RemoveAddress(interface, net) => self.inside.delete_address(self.address(interface, *net)?),
            Step::SetRoute(destination, hops) => self.set_route(*destination, hops),
            Step::RemoveRoute(to) => {
                self.inside.delete_route(Route { destination: *to, gateway: None, link: None })
            }
        }
    }

    fn add_interface(&self, interface: &str, tap: &str) -> Result<()> {
        let host = Kernel::open()?;
        if host.link(tap)?.is_some() {
            return Err(Error::Refused(format!("{tap} exists and is not this router's: delete that link")));
        }
        host.add_veth(tap, interface, &self.namespace)?;
        sysctl::disable_ipv6(tap)
    }

    fn remove_interface(&self, interface: &str) -> Result<()> {
        self.inside.link(interface)?.map_or(Ok(()), |link| self.inside.delete_link(&link))
    }

    fn set(&self, link: &str, setting: Setting) -> Result<()> {
        self.inside.set_link(&self.inside.existing_link(link)?, [setting])
    }

    fn address(&self, interface: &str, net: IpNet) -> Result<Address> {
        Ok(Address { link: self.inside.existing_link(interface)?.index, net })
    }

    fn set_route(&self, destination: IpNet, hops: &BTreeSet<Hop>) -> Result<()> {
        let route = |hop: &Hop| {
            let link = Some(self.inside.existing_link(&hop.interface)?.index);
            Ok(Route { destination, gateway: hop.via, link })
        };
        self.inside.add_multipath(&hops.iter().map(route).collect::<Result<Vec<_>>>()?)
    }
}

/// Skips what is already set, since some writes flush caches, and what this kernel lacks, such as all of IPv6.
fn set_sysctls() -> Result<()> {
    for &(key, value) in SYSCTLS {
        let key = format!("net/{key}");
        if sysctl::get(&key).is_some_and(|now| now != value) {
            sysctl::set(&key, value)?;
        }
    }
    Ok(())
}
