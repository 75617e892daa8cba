//! The namespaces of Neutron's routers, DHCP servers and metadata proxies.

use baryon_host_kernel::{Error, Link, LinkKind, Namespace, Result};
use baryon_model::{RouterId, Uuid};

use crate::processes::kill_helpers_of;
use crate::{iptables, shaping};

/// The namespace of a DHCP server, or of OVN's metadata proxy.
pub struct Service {
    name: String,
    pub network: Uuid,
}

impl Service {
    pub fn dhcp_servers() -> Result<Vec<Self>> {
        Self::all("qdhcp-")
    }

    pub fn metadata_proxies() -> Result<Vec<Self>> {
        Self::all("ovnmeta-")
    }

    fn all(prefix: &str) -> Result<Vec<Self>> {
        let service = |name: String| Some(Self { network: name.strip_prefix(prefix)?.parse().ok()?, name });
        Ok(Namespace::list()?.into_iter().filter_map(service).collect())
    }

    /// The host's ends of its veth pairs.
    pub fn taps(&self) -> Result<Vec<String>> {
        let Some(namespace) = Namespace::open(&self.name)? else { return Ok(Vec::new()) };
        let tap = |Link { name, .. }| match name.strip_prefix("ns-") {
            Some(port) => Some(format!("tap{port}")),
            None => name.strip_suffix('1').map(|start| format!("{start}0")),
        };
        Ok(veths(&namespace)?.filter_map(tap).collect())
    }

    pub fn remove(self) -> Result<()> {
        remove(&self.name, self.network)
    }
}

fn veths(namespace: &Namespace) -> Result<impl Iterator<Item = Link> + use<>> {
    Ok(namespace.kernel()?.links()?.into_iter().filter(|link| link.kind == LinkKind::Veth))
}

fn remove(name: &str, id: Uuid) -> Result<()> {
    kill_helpers_of(id)?;
    if let Some(namespace) = Namespace::open(name)? {
        let kernel = namespace.kernel()?;
        veths(&namespace)?.try_for_each(|link| kernel.delete_link(&link))?;
    }
    Namespace::delete(name)
}

/// For a standby, which has nothing worth keeping. Refuses one that keepalived has made active since the import.
pub fn remove_router(namespace: Namespace, id: RouterId) -> Result<()> {
    let (vrrp, others): (Vec<_>, Vec<_>) = veths(&namespace)?.partition(|link| link.name.starts_with("ha-"));
    let addresses = namespace.kernel()?.addresses()?;
    let is_active =
        addresses.iter().any(|it| !it.is_link_local() && others.iter().any(|link| link.index == it.link));
    if let Some(Link { name, .. }) = vrrp.first().filter(|_| is_active) {
        return Err(Error::Refused(format!(
            "Neutron's router has failed over to this host since the import: send it back with `ip -n {} link set {name} down`",
            namespace.name()
        )));
    }
    remove(namespace.name(), id.0)
}

/// Leaves a router that carries traffic with its `qr-` and `qg-` interfaces, its routes and its connections. Other
/// NAT rules must be there by now, or the kernel would stop translating those.
pub fn strip_router(namespace: &Namespace, id: RouterId) -> Result<()> {
    kill_helpers_of(id.0)?;
    let kernel = namespace.kernel()?;
    for link in veths(namespace)? {
        match link.name.get(..3) {
            Some("ha-") => kernel.delete_link(&link)?,
            Some("qg-") => namespace.run(|| shaping::remove_from_gateway(&link.name))?,
            _ => {}
        }
    }
    namespace.run(|| iptables::remove("neutron-"))
}

/// Whether Neutron's L3 agent has put its rules into a router's namespace.
pub fn has_router_rules(namespace: &Namespace) -> Result<bool> {
    namespace.run(|| Ok(iptables::listing()?.contains("-A neutron-postrouting-bottom")))
}
