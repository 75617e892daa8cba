//! What is wrong, and what to do about it.

mod cloud;
mod isolation;
mod port;
#[cfg(test)]
mod tests;

use baryon_model::{Agent, DnsName, Job, NovaEvent, Timestamp, words};
pub use cloud::{cloud, outage};
pub use port::port;
use serde::{Deserialize, Serialize};

words!(Level { Ok = "ok", Warning = "warning", Error = "error" });

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub level: Level,
    /// One word, such as `agents`. Programs may rely on it, and not on the sentences.
    pub subject: String,
    pub text: String,
    /// Absent only if all is well.
    pub advice: Option<String>,
}

impl Finding {
    pub fn ok(subject: &str, text: impl ToString) -> Self {
        Self { level: Level::Ok, subject: subject.into(), text: text.to_string(), advice: None }
    }

    pub fn warning(subject: &str, text: impl ToString, advice: impl Into<String>) -> Self {
        Self { level: Level::Warning, advice: Some(advice.into()), ..Self::ok(subject, text) }
    }

    pub fn error(subject: &str, text: impl ToString, advice: impl Into<String>) -> Self {
        Self { level: Level::Error, ..Self::warning(subject, text, advice) }
    }

    /// How a check came out, with what to do if it failed.
    pub fn of(subject: &str, outcome: Result<impl ToString, impl ToString>, advice: &str) -> Self {
        match outcome {
            Ok(text) => Self::ok(subject, text),
            Err(cause) => Self::error(subject, cause, advice),
        }
    }
}

fn dead(agent: &Agent) -> Finding {
    let host = &agent.host;
    if matches!(agent.job, Job::Chassis(_)) {
        let advice =
            format!("Start ovn-controller on {host}, and check that it reaches the southbound database.");
        return Finding::error("agents", format!("The OVN chassis on {host} is dead."), advice);
    }
    if agent.is_neutrons() {
        let advice = format!(
            "Switch it to `baryon agent`. If it is gone: openstack network agent delete {}",
            agent.id
        );
        return Finding::warning("agents", format!("{host} is still a host of Neutron's."), advice);
    }
    let advice = format!(
        "Start `baryon agent` on {host}. If it runs, try `baryon doctor --agent-config-file FILE` there."
    );
    Finding::error("agents", format!("The agent on {host} is dead."), advice)
}

/// The oldest of these events, if it has waited for longer than a retry takes.
fn undelivered<'a>(mut oldest_first: impl Iterator<Item = &'a NovaEvent>, now: Timestamp) -> Option<Finding> {
    let oldest = oldest_first.next()?;
    let waited = now.0 - oldest.meta.created_at.0;
    (waited >= 3).then(|| {
        let (event, port, behind) = (oldest.event, oldest.port, oldest_first.count());
        Finding::error(
            "events",
            format!("Nova has not taken {event} for port {port} in {waited} s. Events behind it: {behind}."),
            "Check [nova] in the server's config, and Nova's API. `baryon doctor` tries both.",
        )
    })
}

/// A name that Designate has refused, or that has waited for longer than a retry takes.
fn unpublished(name: &DnsName, now: Timestamp) -> Option<Finding> {
    let (text, waited) =
        (&name.wanted.iter().chain(&name.stale).next()?.name, now.0 - name.meta.updated_at.0);
    match &name.refusal {
        Some(cause) => Some(Finding::warning(
            "dns",
            format!("Designate has refused {text} for {}: {cause}.", name.id.owner()),
            "Correct that in the project's zone, and set the name again.",
        )),
        None => (!name.is_sent && waited >= 60).then(|| {
            let advice =
                "Check [designate] in the server's config, and Designate's API. `baryon doctor` tries both.";
            Finding::error("dns", format!("Designate has not heard of {text} in {waited} s."), advice)
        }),
    }
}
