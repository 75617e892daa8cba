//! Tries what the server depends on, as the server would. Both the server and the command run this.

use std::time::Duration;

use anyhow::Result;
use baryon_config::{AuthStrategy, Database, ServerSettings, Storage};
use baryon_explain::doctor::Finding;
use baryon_openstack::checkup;
use baryon_ovn::{northbound_endpoint, southbound_endpoint};
use baryon_ovsdb::{Client, Endpoint, Monitor};
use baryon_rules::binding;
use tokio::time::{sleep, timeout};

/// Well within a client's timeout, so that one service that hangs hides no other finding.
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn check(settings: &ServerSettings) -> Vec<Finding> {
    let all = tokio::join!(
        database(&settings.storage),
        keystone(settings),
        nova(settings),
        placement(settings),
        designate(settings),
        ovn(settings)
    );
    [vec![all.0, all.1, all.2], Vec::from_iter(all.3), Vec::from_iter(all.4), all.5].concat()
}

async fn attempt<E: Into<anyhow::Error>>(
    subject: &str,
    advice: &str,
    work: impl Future<Output = Result<String, E>>,
) -> Finding {
    let outcome = match timeout(CHECK_TIMEOUT, work).await {
        Ok(outcome) => outcome.map_err(|error| format!("{:#}", error.into())),
        Err(_) => Err(format!("There is no answer within {CHECK_TIMEOUT:?}.")),
    };
    Finding::of(subject, outcome, advice)
}

async fn database(storage: &Storage) -> Finding {
    let place = &storage.connection;
    if matches!(place, Database::Sqlite(path) if !path.exists()) {
        let text = format!("{place} does not exist yet.");
        return Finding::warning("database", text, "`baryon serve` makes it.");
    }
    let work = async {
        let status =
            baryon_store::status(storage).await.map_err(|error| anyhow::anyhow!("{place}: {error}"))?;
        anyhow::Ok(format!("{place} answers, and has format {}.", status.format))
    };
    attempt("database", "Check [database] connection, and that the database runs.", work).await
}

async fn keystone(settings: &ServerSettings) -> Finding {
    match settings.auth.auth_strategy {
        AuthStrategy::NoAuth => {
            let text = "auth_strategy is noauth, so whoever reaches the server is an admin.";
            Finding::warning("keystone", text, "Set it to keystone or http_basic.")
        }
        AuthStrategy::HttpBasic => Finding::ok("keystone", "It is not used: auth_strategy is http_basic."),
        AuthStrategy::Keystone => {
            let work = async { checkup::keystone(&settings.keystone_login).await.map(takes_login) };
            attempt("keystone", "Check [keystone_authtoken], and that Keystone runs.", work).await
        }
    }
}

async fn nova(settings: &ServerSettings) -> Finding {
    if settings.notifies_nova() {
        let work = async { checkup::nova(&settings.nova_login).await.map(takes_login) };
        return attempt("nova", "Check [nova], the compute endpoint, and that Nova's API runs.", work).await;
    }
    if settings.auth.auth_strategy != AuthStrategy::Keystone {
        return Finding::ok("nova", "It is not used.");
    }
    let text = "Nova gets no events, so each boot waits for vif_plugging_timeout and fails.";
    Finding::warning("nova", text, "Fill in [nova], as for Neutron.")
}

async fn placement(settings: &ServerSettings) -> Option<Finding> {
    settings.reports_to_placement().then_some(())?;
    let work = async { checkup::placement(&settings.placement_login).await.map(takes_login) };
    Some(attempt("placement", "Check [placement], and that Placement runs.", work).await)
}

async fn designate(settings: &ServerSettings) -> Option<Finding> {
    settings.publishes_names().then_some(())?;
    let work =
        async { checkup::designate(&settings.designate_login, &settings.designate).await.map(takes_login) };
    let advice = "Check [designate], that its user is an admin, and that Designate runs.";
    Some(attempt("designate", advice, work).await)
}

fn takes_login(url: String) -> String {
    format!("{url} takes the server's login.")
}

async fn ovn(settings: &ServerSettings) -> Vec<Finding> {
    if !binding::has_ovn(settings) {
        return Vec::new();
    }
    let advice = |key| format!("Check [ovn] {key}, and that the database runs and has a leader.");
    let (north, south) = (advice("ovn_nb_connection"), advice("ovn_sb_connection"));
    let reach = async |endpoint: Result<Endpoint, baryon_ovn::Error>, database| {
        let client = Client::connect(&endpoint?, database).await?;
        anyhow::Ok(format!("{database} answers at {}.", client.remote()))
    };
    let (north, south) = tokio::join!(
        attempt("ovn", &north, reach(northbound_endpoint(&settings.ovn), "OVN_Northbound")),
        attempt("ovn", &south, reach(southbound_endpoint(&settings.ovn), "OVN_Southbound")),
    );
    let mut findings = vec![north, south];
    if findings.iter().all(|finding| finding.advice.is_none()) {
        findings.push(attempt("ovn", "Start ovn-northd, or read its log.", northd(settings)).await);
    }
    findings
}

/// The server raises `nb_cfg` now and then, and `ovn-northd` answers with `sb_cfg`.
async fn northd(settings: &ServerSettings) -> Result<String> {
    let mut client = Client::connect(&northbound_endpoint(&settings.ovn)?, "OVN_Northbound").await?;
    client.monitor([Monitor::new("NB_Global", ["nb_cfg", "sb_cfg"])]).await?;
    let counter = |client: &Client, column| client.replica().global("NB_Global", column).as_integer();
    let asked = counter(&client, "nb_cfg");
    let mut deadline = std::pin::pin!(sleep(CHECK_TIMEOUT / 2));
    while counter(&client, "sb_cfg") < asked {
        tokio::select! {
            changed = client.changed() => drop(changed.and_then(|()| client.take_changes())?),
            () = &mut deadline => anyhow::bail!("ovn-northd does not keep up with the northbound database."),
        }
    }
    Ok("ovn-northd has answered the server's last ping.".into())
}
