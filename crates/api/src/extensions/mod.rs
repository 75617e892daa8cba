//! The API extensions. Clients decide what to send from this list, so it names only what the cloud really does.

mod table;

use baryon_config::ServerSettings;
use baryon_model::Format;
use baryon_rules::capability;
use serde_json::{Value, json};

use self::table::{EXTENSIONS, Need};
use crate::describe::needs_upgrade;
use crate::http::{Call, Fault, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.get("/extensions", list);
    routes.get("/extensions/{alias}", show);
}

fn offered(settings: &ServerSettings, format: Format) -> impl Iterator<Item = Value> {
    let is_met = |need| match need {
        Need::Always => true,
        Need::Can(capability) => capability::is_offered(settings, capability),
        Need::Designate => settings.publishes_names(),
    };
    let offered = EXTENSIONS.iter().filter(move |&&(_, _, need, since, _)| is_met(need) && since <= format);
    offered.map(|(alias, name, _, _, description)| {
        let updated = "2026-12-25T00:00:00-00:00";
        json!({"name": name, "alias": alias, "description": description, "updated": updated, "links": []})
    })
}

/// The aliases of the extensions that a server with these settings offers.
pub fn aliases(settings: &ServerSettings) -> Vec<String> {
    offered(settings, Format::NEWEST).filter_map(|it| it["alias"].as_str().map(String::from)).collect()
}

async fn list(call: Call) -> Result<Reply> {
    Ok(Reply::ok(&json!({"extensions": Vec::from_iter(offered(call.settings(), call.format))})))
}

async fn show(call: Call) -> Result<Reply> {
    let alias = call.param("alias");
    if let Some(&(.., since, _)) =
        EXTENSIONS.iter().find(|&&(it, .., since, _)| it == alias && since > call.format)
    {
        return Err(Fault::not_found(needs_upgrade(alias, since)));
    }
    match offered(call.settings(), call.format).find(|extension| extension["alias"] == alias) {
        Some(extension) => Ok(Reply::ok(&json!({"extension": extension}))),
        None => Err(Fault::not_found(format!("Extension with alias {alias} does not exist."))),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::{env, fs};

    use super::*;

    const BACK_ENDS: [&str; 3] = ["linuxbridge", "ovn", "routed"];
    const HEADING: &str = "## Extensions by back end\n";

    #[test]
    fn an_extension_has_the_name_that_clients_look_for() {
        let offered = Vec::from_iter(offered(&ServerSettings::default(), Format::NEWEST));
        for &(alias, name) in
            &[("provider", "Provider Network"), ("binding", "Port Binding"), ("trunk", "Trunk Extension")]
        {
            assert!(offered.iter().any(|it| it["alias"] == alias && it["name"] == name), "{alias}");
        }
    }

    #[test]
    fn the_manual_lists_each_back_ends_extensions() {
        let mut rows = BTreeMap::<(String, String), [&str; 3]>::new();
        for (column, back_end) in BACK_ENDS.into_iter().enumerate() {
            let mut settings = ServerSettings::default();
            settings.ml2.mechanism_drivers = vec![back_end.into()];
            settings.designate.external_dns_driver = Some(baryon_config::DnsDriver::Designate);
            for extension in offered(&settings, Format::NEWEST) {
                let text = |key| extension[key].as_str().unwrap().to_owned();
                rows.entry((text("alias"), text("description"))).or_insert(["**no**"; 3])[column] = "yes";
            }
        }
        let mut table =
            format!("\n| Extension | {} | What it adds |\n|---|---|---|---|---|\n", BACK_ENDS.join(" | "));
        table.extend(
            rows.iter()
                .map(|((alias, adds), cells)| format!("| `{alias}` | {} | {adds} |\n", cells.join(" | "))),
        );

        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/extensions.md");
        let page = fs::read_to_string(path).unwrap();
        let expected = format!("{}{HEADING}{table}", page.split(HEADING).next().unwrap());
        if env::var_os("UPDATE_DOCS").is_some() {
            return fs::write(path, expected).unwrap();
        }
        assert!(page == expected, "docs/extensions.md is stale: run this test with UPDATE_DOCS=1");
    }
}
