//! The settings of `baryon serve`.

mod auth;
mod database;
mod designate;
mod http;
mod login;
mod ml2;
mod networking;
mod nova;
mod ovn;
mod quotas;
mod storage;

pub use auth::{Auth, AuthStrategy, PolicyDir, Tokens};
pub use database::{Database, DatabaseServer, DatabaseTls, TlsMode};
pub use designate::{Designate, DnsDriver};
pub use http::{Http, PageLimit, PathPrefix};
pub use login::{AuthType, Interface, Login};
pub use ml2::{FlatNetworks, Ml2, VlanRange};
pub use networking::{Networking, ServiceProvider};
pub use nova::Nova;
pub use ovn::Ovn;
pub use quotas::Quotas;
pub use storage::Storage;

use crate::key::settings;
use crate::reader::Reader;
use crate::{Logging, Result};

settings! {
    /// Everything that `baryon serve` reads from its files.
    ServerSettings {
        http: Http = "DEFAULT";
        logging: Logging = "DEFAULT";
        storage: Storage = "DEFAULT";
        auth: Auth = "DEFAULT";
        keystone_login: Login = "keystone_authtoken";
        tokens: Tokens = "keystone_authtoken";
        nova_login: Login = "nova";
        nova: Nova = "nova";
        placement_login: Login = "placement";
        designate_login: Login = "designate";
        designate: Designate = "designate";
        networking: Networking = "DEFAULT";
        ml2: Ml2 = "ml2";
        quotas: Quotas = "quotas";
        ovn: Ovn = "ovn";
    }
}

impl ServerSettings {
    /// Settles and checks what depends on more than one key.
    fn finish(&mut self, reader: &mut Reader) -> Result<()> {
        self.http.check(reader)?;
        self.storage.finish(reader, &self.http)?;
        self.ml2.check(reader)?;
        self.networking.check(reader)?;
        self.auth.find_policy(reader);
        for login in [
            &mut self.keystone_login,
            &mut self.nova_login,
            &mut self.placement_login,
            &mut self.designate_login,
        ] {
            login.follow_auth_section(reader)?;
        }
        if self.auth.auth_strategy == AuthStrategy::Keystone {
            self.keystone_login.check(reader, "keystone_authtoken")?;
        }
        if self.notifies_nova() {
            self.nova_login.check(reader, "nova")?;
        }
        if self.reports_to_placement() {
            self.placement_login.check(reader, "placement")?;
        }
        if self.publishes_names() {
            self.designate.check(reader)?;
            let login = &mut self.designate_login;
            login.endpoint_override = self.designate.url.clone().or(login.endpoint_override.take());
            login.check(reader, "designate")?;
        }
        Ok(())
    }

    pub fn publishes_names(&self) -> bool {
        self.designate.external_dns_driver.is_some()
    }

    pub fn reports_to_placement(&self) -> bool {
        self.placement_login.is_configured()
    }

    /// Whether there is a Nova to tell, and something to tell it.
    pub fn notifies_nova(&self) -> bool {
        let wanted =
            self.nova.notify_nova_on_port_status_changes || self.nova.notify_nova_on_port_data_changes;
        wanted && self.nova_login.is_configured()
    }
}
