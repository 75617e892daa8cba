//! How the server logs in to Keystone to call another service. The keys are keystoneauth's.

use std::path::PathBuf;
use std::time::Duration;

use baryon_model::{Invalid, Text, words};
use url::Url;

use crate::key::keys;
use crate::reader::Reader;
use crate::value::Value;
use crate::{Result, Secret};

words!(AuthType {
    Password = "password",
    V3Password = "v3password",
    ApplicationCredential = "v3applicationcredential",
    HttpBasic = "http_basic",
    None = "none",
});

impl Value for AuthType {
    const EMPTY_IS_UNSET: bool = true;

    fn parse(text: &str) -> Result<Self, Invalid> {
        text.parse()
    }
}

words!(Interface { Public = "public", Internal = "internal", Admin = "admin" });

impl Value for Interface {
    fn parse(text: &str) -> Result<Self, Invalid> {
        text.strip_suffix("URL").unwrap_or(text).parse()
    }
}

keys! {
    Login {
        /// `password` or `v3applicationcredential`. With `endpoint_override`, also `http_basic` or `none`.
        auth_type: AuthType = "password", alias("auth_plugin");
        /// Another section, from which the keys from `auth_type` to `application_credential_secret` are taken.
        auth_section: Option<Text> = "";
        /// Keystone's URL.
        auth_url: Option<Url> = "";
        /// The service user's name.
        username: Option<Text> = "", alias("user_name");
        /// Or its id.
        user_id: Option<Text> = "";
        /// Its password.
        password: Option<Secret> = "";
        /// The user's domain. With neither name nor id, it is `default`.
        user_domain_name: Option<Text> = "";
        /// Or that domain's id.
        user_domain_id: Option<Text> = "";
        /// The project to log in to.
        project_name: Option<Text> = "", alias("tenant_name");
        /// Or its id.
        project_id: Option<Text> = "", alias("tenant_id");
        /// The project's domain. With neither name nor id, it is `default`.
        project_domain_name: Option<Text> = "";
        /// Or that domain's id.
        project_domain_id: Option<Text> = "";
        /// `all` logs in to the system, in place of a project.
        system_scope: Option<Text> = "";
        /// An application credential's id.
        application_credential_id: Option<Text> = "";
        /// Or its name, with the user's.
        application_credential_name: Option<Text> = "";
        /// Its secret.
        application_credential_secret: Option<Secret> = "";
        /// Certificate authorities to trust, as PEM, in place of the system's.
        cafile: Option<PathBuf> = "";
        /// Do not check certificates.
        insecure: bool = "false";
        /// Seconds to wait for an answer.
        timeout: Duration = "30", alias("http_connect_timeout");
        /// The region of the catalog's endpoint.
        region_name: Option<Text> = "";
        /// The catalog's endpoint to use: `public`, `internal` or `admin`. By default Keystone's is `auth_url` itself,
        /// and Nova's is `public`.
        interface: Option<Interface> = "", alias("endpoint_type");
        /// The service's URL, in place of the catalog's.
        endpoint_override: Option<Url> = "";
    }
}

impl Default for Login {
    fn default() -> Self {
        crate::ServerSettings::default().nova_login
    }
}

impl Login {
    /// The first key that this way of logging in needs and lacks.
    pub fn missing_key(&self) -> Option<&'static str> {
        let has_user = self.username.is_some() || self.user_id.is_some();
        let has_scope =
            self.project_name.is_some() || self.project_id.is_some() || self.system_scope.is_some();
        let has_credential = self.application_credential_id.is_some()
            || (self.application_credential_name.is_some() && has_user);
        let auth_url = ("auth_url", self.auth_url.is_some());
        let password = ("password", self.password.is_some());
        let endpoint = ("endpoint_override", self.endpoint_override.is_some());
        let needs: &[_] = match self.auth_type {
            AuthType::Password | AuthType::V3Password => {
                &[auth_url, ("username", has_user), password, ("project_name", has_scope)]
            }
            AuthType::ApplicationCredential => &[
                auth_url,
                ("application_credential_id", has_credential),
                ("application_credential_secret", self.application_credential_secret.is_some()),
            ],
            AuthType::HttpBasic => &[endpoint, ("username", self.username.is_some()), password],
            AuthType::None => &[endpoint],
        };
        needs.iter().find(|(_, is_set)| !is_set).map(|(key, _)| *key)
    }

    /// As in keystoneauth, the login comes from there, and all about the connection stays this section's.
    pub(super) fn follow_auth_section(&mut self, reader: &mut Reader) -> Result<()> {
        let Some(name) = &self.auth_section else { return Ok(()) };
        // A key's section is a constant, and settings are read once.
        let section = String::leak(crate::ini::section_name(name));
        reader.declare(Self::keys(section));
        let Self {
            auth_section, cafile, insecure, timeout, region_name, interface, endpoint_override, ..
        } = self.clone();
        let login = Self::read(reader, section)?;
        *self = Self {
            auth_section,
            cafile,
            insecure,
            timeout,
            region_name,
            interface,
            endpoint_override,
            ..login
        };
        Ok(())
    }

    /// Whether the operator means there to be one.
    pub fn is_configured(&self) -> bool {
        self.auth_url.is_some() || self.endpoint_override.is_some() || self.auth_section.is_some()
    }

    pub(super) fn check(&self, reader: &Reader, section: &str) -> Result<()> {
        let section = self.auth_section.as_deref().unwrap_or(section);
        let problem = format!("must be set, to log in with auth_type = {}", self.auth_type);
        self.missing_key().map_or(Ok(()), |key| Err(reader.refuse(section, key, problem)))
    }
}
