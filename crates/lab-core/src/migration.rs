//! Nova's part in a live migration, step by step.

use std::process::Command;

use serde_json::{Value, json};

use crate::{Cloud, Host, NovaEvents, Resource, eventually, output_of};

impl Cloud {
    /// `baryon vif` with these words, on a host and with its config.
    pub fn vif(&self, host: &Host, words: &str) -> Command {
        let mut command = host.command(host.binary());
        command.arg("vif").args(words.split_whitespace()).arg("--config-file").arg(host.agent_config());
        command.env_remove("OS_CLOUD").envs(self.server.client_environment());
        command
    }
}

/// One port's move. The hypervisor's part, between [`prepare`](Self::prepare) and [`activate`](Self::activate),
/// is the caller's.
pub struct Migration<'a> {
    pub cloud: &'a Cloud,
    pub nova: &'a NovaEvents,
    pub port: Resource,
    pub from: &'a Host,
    pub to: &'a Host,
}

impl Migration<'_> {
    /// All that comes before the guest's memory is copied. `options` are for `baryon vif plug`.
    #[track_caller]
    pub fn prepare(&self, options: &str) {
        self.bind();
        self.plug(options);
        let before = self.nova.times_plugged(self.port.id());
        self.announce();
        eventually("Nova hears that the destination is ready", || {
            self.nova.times_plugged(self.port.id()) > before
        });
    }

    #[track_caller]
    pub fn bind(&self) {
        let path = format!("ports/{}/bindings", self.port.id());
        self.cloud.api.post(&path, json!({"binding": {"host": self.to.name()}})).expect(201);
    }

    #[track_caller]
    pub fn plug(&self, options: &str) {
        output_of(&mut self.cloud.vif(self.to, &format!("plug {} {options}", self.port.id())));
    }

    #[track_caller]
    pub fn announce(&self) {
        self.set_profile(json!({"migrating_to": self.to.name()}));
    }

    #[track_caller]
    pub fn activate(&self) {
        self.cloud.api.put(&format!("{}/activate", self.binding(self.to)), Value::Null).expect(200);
    }

    /// Leaves nothing at the source.
    #[track_caller]
    pub fn finish(&self) {
        self.unplug(self.from);
        self.unbind(self.from);
    }

    /// Leaves nothing at the destination, but for the devices of one that is dead.
    #[track_caller]
    pub fn roll_back(&self) {
        self.set_profile(json!({}));
        self.unbind(self.to);
    }

    #[track_caller]
    pub fn unplug(&self, host: &Host) {
        output_of(&mut self.cloud.vif(host, &format!("unplug {}", self.port.id())));
    }

    #[track_caller]
    pub fn unbind(&self, host: &Host) {
        self.cloud.api.call("DELETE", &self.binding(host), Value::Null).expect(204);
    }

    #[track_caller]
    fn set_profile(&self, profile: Value) {
        self.cloud.api.update("ports", self.port.id(), json!({"binding:profile": profile}));
    }

    fn binding(&self, host: &Host) -> String {
        format!("ports/{}/bindings/{}", self.port.id(), host.name())
    }
}
