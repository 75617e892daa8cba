//! Where the settings say that OVN's databases are, and the certificates to reach them with.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use baryon_config::Ovn;
use baryon_model::Text;
use baryon_ovsdb::{Endpoint, Remote, Tls};

pub fn northbound_endpoint(ovn: &Ovn) -> Result<Endpoint> {
    let files = [&ovn.ovn_nb_private_key, &ovn.ovn_nb_certificate, &ovn.ovn_nb_ca_cert];
    endpoint("ovn_nb", &ovn.ovn_nb_connection, files, ovn)
}

pub fn southbound_endpoint(ovn: &Ovn) -> Result<Endpoint> {
    let files = [&ovn.ovn_sb_private_key, &ovn.ovn_sb_certificate, &ovn.ovn_sb_ca_cert];
    endpoint("ovn_sb", &ovn.ovn_sb_connection, files, ovn)
}

/// Made for each connection, so that a renewed certificate needs no restart.
fn endpoint(prefix: &str, addresses: &[Text], files: [&Option<PathBuf>; 3], ovn: &Ovn) -> Result<Endpoint> {
    let key = || format!("[ovn] {prefix}_connection");
    let mut endpoint: Endpoint = addresses.join(",").parse().with_context(key)?;
    if endpoint.remotes.iter().any(|remote| matches!(remote, Remote::Ssl(_))) {
        let [Some(private_key), Some(certificate), Some(authority)] = files else {
            bail!("{}: ssl: needs {prefix}_private_key, {prefix}_certificate and {prefix}_ca_cert", key());
        };
        endpoint.tls = Some(Tls::load(private_key, certificate, authority).with_context(key)?);
    }
    endpoint.probe_interval = match ovn.ovsdb_probe_interval {
        0 => Duration::MAX,
        milliseconds => Duration::from_millis(milliseconds.into()),
    };
    Ok(endpoint)
}
