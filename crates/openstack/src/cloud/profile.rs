//! Credentials, from `clouds.yaml` or the environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use baryon_config::{AuthType, Login};
use serde_json::Value;

use crate::{Error, Result};

type Variables = BTreeMap<String, String>;

pub(super) fn find(os_cloud: Option<&str>, environment: &Variables) -> Result<Login> {
    let name = os_cloud.or(environment.get("OS_CLOUD").map(String::as_str)).filter(|name| !name.is_empty());
    let options = match name {
        Some(name) => from_files(name, environment),
        None => from_variables(environment),
    };
    options.and_then(|options| login(&options)).map_err(Error::Settings)
}

fn from_variables(environment: &Variables) -> std::result::Result<Variables, String> {
    let options: Variables = environment
        .iter()
        .filter_map(|(name, value)| Some((name.strip_prefix("OS_")?.to_lowercase(), value.clone())))
        .collect();
    if !options.keys().any(|key| key == "auth_url" || key.contains("endpoint")) {
        return Err("no cloud is named: pass --os-cloud, or set OS_CLOUD or OS_AUTH_URL".into());
    }
    Ok(options)
}

/// The cloud's options, with those under `auth` and those of `secure.yaml` among them.
fn from_files(name: &str, environment: &Variables) -> std::result::Result<Variables, String> {
    let file = locate("clouds", "OS_CLIENT_CONFIG_FILE", environment).ok_or(
        "there is no clouds.yaml here, in ~/.config/openstack or in /etc/openstack: set OS_CLIENT_CONFIG_FILE",
    )?;
    let mut options =
        read_cloud(&file, name)?.ok_or_else(|| format!("{} has no cloud {name}", file.display()))?;
    if let Some(file) = locate("secure", "OS_CLIENT_SECURE_FILE", environment) {
        options.extend(read_cloud(&file, name)?.unwrap_or_default());
    }
    Ok(options)
}

fn locate(stem: &str, variable: &str, environment: &Variables) -> Option<PathBuf> {
    let path = |variable: &str| environment.get(variable).map(PathBuf::from);
    let config_home = path("XDG_CONFIG_HOME").or_else(|| Some(path("HOME")?.join(".config")));
    let dirs =
        [Some(".".into()), config_home.map(|home| home.join("openstack")), Some("/etc/openstack".into())];
    let names =
        |dir: PathBuf| ["yaml", "yml", "json"].map(|extension| dir.join(stem).with_extension(extension));
    path(variable).or_else(|| dirs.into_iter().flatten().flat_map(names).find(|file| file.exists()))
}

fn read_cloud(file: &Path, name: &str) -> std::result::Result<Option<Variables>, String> {
    let unreadable = |cause: &dyn std::fmt::Display| format!("cannot read {}: {cause}", file.display());
    let text = fs::read_to_string(file).map_err(|cause| unreadable(&cause))?;
    // As JSON, a repeated key counts once, as it does in Python. DevStack writes such files.
    let document: Value =
        serde_norway::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| unreadable(&cause))?;
    let mut yaml = serde_norway::to_value(document).map_err(|cause| unreadable(&cause))?;
    yaml.apply_merge().map_err(|cause| unreadable(&cause))?;
    let cloud = serde_json::to_value(&yaml["clouds"][name]).map_err(|cause| unreadable(&cause))?;
    let option = |(key, value): (&String, &Value)| match value {
        Value::String(text) => Some((key.replace('-', "_"), text.clone())),
        Value::Bool(_) | Value::Number(_) => Some((key.replace('-', "_"), value.to_string())),
        _ => None,
    };
    let auth = cloud["auth"].as_object().into_iter().flatten();
    Ok(cloud.as_object().map(|outer| outer.iter().chain(auth).filter_map(option).collect()))
}

fn login(options: &Variables) -> std::result::Result<Login, String> {
    let first =
        |keys: &[&str]| keys.iter().find_map(|key| options.get(*key).filter(|value| !value.is_empty()));
    let text = |key| first(&[key]).map(Into::into);
    let secret = |key| first(&[key]).map(|value| value.as_str().into());
    let is = |key, words: [&str; 3]| {
        first(&[key]).is_some_and(|value| words.contains(&value.to_lowercase().as_str()))
    };
    let url = |keys: &[&str]| {
        first(keys)
            .map(|url| url.parse().map_err(|cause| format!("{} is not a URL: {cause}", keys[0])))
            .transpose()
    };
    let interface =
        first(&["network_interface", "interface", "endpoint_type"]).map(|word| word.trim_end_matches("URL"));
    Ok(Login {
        auth_type: match first(&["auth_type"]).map(String::as_str) {
            Some("noauth") => AuthType::None,
            Some(word) => word.parse().map_err(|cause| format!("auth_type: {cause}"))?,
            None if secret("application_credential_secret").is_some() => AuthType::ApplicationCredential,
            None => AuthType::Password,
        },
        auth_url: url(&["auth_url"])?,
        username: text("username"),
        user_id: text("user_id"),
        password: secret("password"),
        user_domain_name: first(&["user_domain_name", "domain_name"]).map(Into::into),
        user_domain_id: first(&["user_domain_id", "domain_id"]).map(Into::into),
        project_name: first(&["project_name", "tenant_name"]).map(Into::into),
        project_id: first(&["project_id", "tenant_id"]).map(Into::into),
        project_domain_name: first(&["project_domain_name", "domain_name"]).map(Into::into),
        project_domain_id: first(&["project_domain_id", "domain_id"]).map(Into::into),
        system_scope: text("system_scope"),
        application_credential_id: text("application_credential_id"),
        application_credential_name: text("application_credential_name"),
        application_credential_secret: secret("application_credential_secret"),
        cafile: first(&["cacert"]).map(Into::into),
        insecure: is("insecure", ["true", "yes", "1"]) || is("verify", ["false", "no", "0"]),
        region_name: text("region_name"),
        interface: interface.map(str::parse).transpose().map_err(|cause| format!("interface: {cause}"))?,
        endpoint_override: url(&["network_endpoint_override", "endpoint_override", "endpoint"])?,
        ..Login::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(pairs: &[(&str, &str)]) -> Variables {
        pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn a_named_cloud_comes_from_its_files_alone() {
        let home = tempfile::tempdir().unwrap();
        let dir = home.path().join(".config/openstack");
        fs::create_dir_all(&dir).unwrap();
        let clouds = "base: repeated\nbase: &base {auth_type: http_basic, verify: false}\n\
            clouds:\n  lab:\n    <<: *base\n    auth: {endpoint: 'http://127.0.0.1:1/', username: admin}\n";
        fs::write(dir.join("clouds.yaml"), clouds).unwrap();
        fs::write(dir.join("secure.yaml"), "clouds: {lab: {auth: {password: 1234}}}").unwrap();
        let environment = variables(&[("HOME", home.path().to_str().unwrap()), ("OS_USERNAME", "other")]);

        let login = find(Some("lab"), &environment).unwrap();
        assert_eq!((login.auth_type, login.missing_key(), login.insecure), (AuthType::HttpBasic, None, true));
        assert_eq!((login.username.unwrap().as_str(), login.password.unwrap().expose()), ("admin", "1234"));
        assert!(find(Some("lob"), &environment).unwrap_err().to_string().ends_with("has no cloud lob"));
    }

    #[test]
    fn variables_serve_when_no_cloud_is_named() {
        let environment = variables(&[
            ("OS_AUTH_URL", "http://127.0.0.1:1/v3"),
            ("OS_APPLICATION_CREDENTIAL_ID", "id"),
            ("OS_APPLICATION_CREDENTIAL_SECRET", "secret"),
        ]);
        let login = find(None, &environment).unwrap();
        assert_eq!((login.auth_type, login.missing_key()), (AuthType::ApplicationCredential, None));
        assert!(find(None, &Variables::new()).unwrap_err().to_string().contains("--os-cloud"));
    }
}
