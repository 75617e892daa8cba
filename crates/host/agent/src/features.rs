//! What this kernel can do, tried in a namespace that is thrown away.

use std::net::Ipv4Addr;

use baryon_host_firewall::Tracking;
use baryon_host_kernel::{Error, Kernel, Namespace, Result, Vlan, nft};

pub struct Features {
    pub nftables: Result<()>,
    pub bridges: Result<()>,
    pub vlan: Result<()>,
    pub vxlan: Result<()>,
    /// Of connections across a bridge, which security groups need.
    pub tracking: Result<()>,
}

impl Features {
    pub fn probe() -> Result<Self> {
        Namespace::run_in_new(|| {
            let kernel = Kernel::open()?;
            let bridge = kernel.add_bridge("bridge");
            let parent = bridge.as_ref().map_or(0, |link| link.index);
            Ok(Self {
                nftables: nft::run("add table inet baryon-probe")
                    .and_then(|()| nft::list("tables").map(drop)),
                bridges: bridge.map(drop),
                vlan: kernel.add_vlan("vlan", Vlan { parent, tag: 1, qinq: false }).map(drop),
                vxlan: kernel.add_vxlan("vxlan", 1, Ipv4Addr::LOCALHOST.into(), 8472, 0).map(drop),
                tracking: match Tracking::probe() {
                    Tracking::Unavailable => {
                        Err(Error::Refused("it cannot track connections on a bridge".into()))
                    }
                    _ => Ok(()),
                },
            })
        })
    }
}
