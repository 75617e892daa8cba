//! Where the settings say that OVN's databases are, and the certificates to reach them with.

use std::path::PathBuf;
use std::time::Duration;

use baryon_config::Ovn;
use baryon_model::Text;
use baryon_ovsdb::{Endpoint, Remote, Tls};

use crate::Error;

pub fn northbound_endpoint(ovn: &Ovn) -> Result<Endpoint, Error> {
    let files = [&ovn.ovn_nb_private_key, &ovn.ovn_nb_certificate, &ovn.ovn_nb_ca_cert];
    endpoint("ovn_nb", &ovn.ovn_nb_connection, files, ovn)
}

pub fn southbound_endpoint(ovn: &Ovn) -> Result<Endpoint, Error> {
    let files = [&ovn.ovn_sb_private_key, &ovn.ovn_sb_certificate, &ovn.ovn_sb_ca_cert];
    endpoint("ovn_sb", &ovn.ovn_sb_connection, files, ovn)
}

/// Made for each connection, so that a renewed certificate needs no restart.
fn endpoint(
    prefix: &'static str,
    addresses: &[Text],
    files: [&Option<PathBuf>; 3],
    ovn: &Ovn,
) -> Result<Endpoint, Error> {
    let bad = |problem: &dyn ToString| Error::Config { prefix, problem: problem.to_string() };
    let mut endpoint: Endpoint = addresses.join(",").parse().map_err(|it| bad(&it))?;
    if endpoint.remotes.iter().any(|remote| matches!(remote, Remote::Ssl(_))) {
        let [Some(private_key), Some(certificate), Some(authority)] = files else {
            let files = format!("{prefix}_private_key, {prefix}_certificate and {prefix}_ca_cert");
            return Err(bad(&format!("ssl: needs {files}")));
        };
        endpoint.tls = Some(Tls::load(private_key, certificate, authority).map_err(|it| bad(&it))?);
    }
    endpoint.probe_interval = match ovn.ovsdb_probe_interval {
        0 => Duration::MAX,
        milliseconds => Duration::from_millis(milliseconds.into()),
    };
    Ok(endpoint)
}
