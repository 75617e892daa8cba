//! Who callers are, and what they may do.

use std::path::PathBuf;
use std::time::Duration;

use baryon_model::{Text, words};

use crate::key::keys;
use crate::reader::Reader;
use crate::value::parsed;

words!(AuthStrategy { Keystone = "keystone", HttpBasic = "http_basic", NoAuth = "noauth" });
parsed!(AuthStrategy);

keys! {
    Auth {
        /// `keystone`, `http_basic`, or `noauth`, which makes every caller an admin.
        auth_strategy: AuthStrategy = "`keystone` if `[keystone_authtoken] auth_url` is set, else `http_basic`",
            computed(default_strategy);
        /// Users for `http_basic`, as `htpasswd -B` writes them. Without it, an admin password is generated.
        http_basic_auth_user_file: Option<PathBuf> = "";
        /// Rules that override the default policy, as YAML or JSON. A relative path starts beside the config files.
        policy_file: Option<PathBuf> = "policy.yaml", section("oslo_policy");
    }
}

keys! {
    /// How callers' Keystone tokens are checked.
    Tokens {
        /// Where a caller without a token is sent.
        www_authenticate_uri: Option<Text> = "$auth_url", alias("auth_uri");
        /// Seconds for which a validated token is trusted without asking again. `-1` always asks.
        token_cache_time: Duration = "300";
        /// A service token must have one of these roles.
        service_token_roles: Vec<Text> = "service";
        /// Refuse a service token that has none of them. If false, it is accepted and vouches for nothing.
        service_token_roles_required: bool = "false";
        /// This service's type, in the access rules of application credentials.
        service_type: Text = "network";
    }
}

/// Neutron's files seldom name the strategy, since Keystone is its default.
fn default_strategy(reader: &Reader) -> String {
    let has_keystone = reader.is_set("keystone_authtoken", "auth_url");
    if has_keystone { AuthStrategy::Keystone } else { AuthStrategy::HttpBasic }.to_string()
}

impl Auth {
    /// Leaves `policy_file` set only if it exists. Packages often name a file that they do not ship.
    pub(super) fn find_policy_file(&mut self, reader: &mut Reader) {
        let Some(name) = self.policy_file.take() else { return };
        self.policy_file = reader.sources.find(&name);
        if self.policy_file.is_none() {
            let message = format!("{} does not exist, so the default policy applies", name.display());
            reader.warn("oslo_policy", "policy_file", &message);
        }
    }
}
