//! What the tests of leases start from.

use baryon_model::{DhcpOption, IpVersion};

use crate::Scope;

pub fn scope() -> Scope<'static> {
    let cidr = "10.0.0.0/24".parse().unwrap();
    Scope {
        cidr,
        gateway: "10.0.0.1".parse().ok(),
        routes: &[],
        dns_servers: &[],
        default_dns_servers: &[],
        on_link: vec![cidr],
        service_ip: "10.0.0.2".parse().ok(),
        metadata: true,
        mtu: 1450,
        domain: "cloud".into(),
    }
}

pub fn extras(options: &[(&str, &str)]) -> Vec<DhcpOption> {
    let option = |&(name, value): &(&str, &str)| DhcpOption {
        opt_name: name.into(),
        opt_value: value.into(),
        ip_version: IpVersion::V4,
    };
    options.iter().map(option).collect()
}
