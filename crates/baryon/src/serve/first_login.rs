//! A server without Keystone or a user file makes an admin's password, and a `clouds.yaml` that has it.

use std::fs;
use std::io::{ErrorKind, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use baryon_api::{BasicUsers, new_secret};
use baryon_config::ServerSettings;
use serde_json::json;

const USER: &str = "admin";

pub fn prepare(settings: &ServerSettings, mut address: SocketAddr) -> Result<BasicUsers> {
    let state_path = &settings.storage.state_path;
    let password_file = state_path.join("admin-password");
    let password = password(&password_file)?;
    match address {
        SocketAddr::V4(at) if at.ip().is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(at) if at.ip().is_unspecified() => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    let scheme = if settings.http.use_ssl { "https" } else { "http" };
    let root = format!("{scheme}://{address}{}", settings.http.path_prefix.0);
    let endpoint = json!(root);
    let clouds = state_path.join("clouds.yaml");
    let text = format!(
        "clouds:\n  baryon:\n    auth_type: http_basic\n    auth:\n      \
         endpoint: {endpoint}\n      username: {USER}\n      password: {}\n",
        json!(password)
    );
    write_secret(&clouds, &text)?;
    tracing::info!("to log in: export OS_CLIENT_CONFIG_FILE={} OS_CLOUD=baryon", clouds.display());
    tracing::info!("or open {root}/console/ as {USER}, with the password in {}", password_file.display());
    Ok(BasicUsers::single(USER, &password))
}

fn password(file: &Path) -> Result<String> {
    match fs::read_to_string(file) {
        Ok(text) => {
            ensure!(!text.trim().is_empty(), "{} is empty: delete it to get a new password", file.display());
            Ok(text.trim().into())
        }
        Err(missing) if missing.kind() == ErrorKind::NotFound => {
            let password = new_secret();
            write_secret(file, &format!("{password}\n"))?;
            Ok(password)
        }
        Err(cause) => Err(cause).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// The file appears whole, and for its owner alone.
fn write_secret(file: &Path, text: &str) -> Result<()> {
    let draft = file.with_extension("new");
    let write = || {
        let mut out = fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        out.write_all(text.as_bytes())?;
        out.sync_all()?;
        fs::rename(&draft, file)
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}
