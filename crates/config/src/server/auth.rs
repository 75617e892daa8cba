//! Who callers are, and what they may do.

use std::path::PathBuf;
use std::time::Duration;

use baryon_model::{Invalid, Text, words};

use crate::key::keys;
use crate::reader::Reader;
use crate::value::{Value, parsed};

words!(AuthStrategy { Keystone = "keystone", HttpBasic = "http_basic", NoAuth = "noauth" });
parsed!(AuthStrategy);

#[derive(Debug, Clone, PartialEq)]
pub struct PolicyDir(pub PathBuf);

impl Value for PolicyDir {
    const REPEATS: bool = true;

    fn parse(text: &str) -> Result<Self, Invalid> {
        Ok(Self(text.into()))
    }
}

keys! {
    Auth {
        /// `keystone`, `http_basic`, or `noauth`, which makes every caller an admin.
        auth_strategy: AuthStrategy = "`keystone` if `[keystone_authtoken] auth_url` is set, else `http_basic`",
            computed(default_strategy);
        /// Users for `http_basic`, as `htpasswd -B` writes them. Without it, an admin password is generated.
        http_basic_auth_user_file: Option<PathBuf> = "";
        /// Rules that override the default policy, as YAML or JSON. A relative path starts beside the config files.
        policy_file: Option<PathBuf> = "policy.yaml", section("oslo_policy");
        /// A directory of more such files, which count in the order of their names. It may be given several times,
        /// and is `policy.d` if it is not.
        policy_dirs: Vec<PolicyDir> = "", section("oslo_policy");
        /// The rule that stands in for one that is not defined.
        policy_default_rule: Text = "default", section("oslo_policy");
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
    let has_keystone =
        ["auth_url", "auth_section"].iter().any(|key| reader.is_set("keystone_authtoken", key));
    if has_keystone { AuthStrategy::Keystone } else { AuthStrategy::HttpBasic }.to_string()
}

impl Auth {
    /// Leaves only the policy's files and directories that exist. Packages often name one that they do not ship.
    pub(super) fn find_policy(&mut self, reader: &mut Reader) {
        if self.policy_dirs.is_empty() {
            self.policy_dirs = vec![PolicyDir("policy.d".into())];
        }
        let mut find = |key, name: &PathBuf| {
            let found = reader.sources.find(name);
            if found.is_none() {
                reader.warn(
                    "oslo_policy",
                    key,
                    &format!("{} does not exist, so it changes no rule", name.display()),
                );
            }
            found
        };
        self.policy_dirs =
            self.policy_dirs.iter().filter_map(|dir| find("policy_dirs", &dir.0)).map(PolicyDir).collect();
        self.policy_file = self.policy_file.take().and_then(|name| find("policy_file", &name));
        // Clouds that are older than the YAML default still have this, and their Neutron reads it.
        if self.policy_file.is_none() && !reader.is_set("oslo_policy", "policy_file") {
            self.policy_file = reader.sources.find("policy.json".as_ref());
        }
    }
}
