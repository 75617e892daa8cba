//! The manual's table of extensions is what real servers advertise.

use std::collections::BTreeMap;
use std::{env, fs};

use super::serve;

const BACK_ENDS: [&str; 3] = ["linuxbridge", "ovn", "routed"];
const HEADING: &str = "## Extensions by back end\n";

#[test]
fn the_manual_lists_each_back_ends_extensions() {
    let mut rows = BTreeMap::<(String, String), [&str; 3]>::new();
    for (column, back_end) in BACK_ENDS.into_iter().enumerate() {
        // What a server advertises does not depend on whether OVN answers.
        let absent = tempfile::tempdir().unwrap();
        let socket = format!("unix:{}/db.sock", absent.path().display());
        let server = serve(&format!(
            "[ml2]\nmechanism_drivers = {back_end}\n[ovn]\novn_nb_connection = {socket}\novn_sb_connection = {socket}"
        ));
        for extension in server.api.list("extensions") {
            let row = (extension.text("alias").into(), extension.text("description").into());
            rows.entry(row).or_insert(["**no**"; 3])[column] = "yes";
        }
    }
    let mut table =
        format!("\n| Extension | {} | What it adds |\n|---|---|---|---|---|\n", BACK_ENDS.join(" | "));
    table.extend(
        rows.iter().map(|((alias, adds), cells)| format!("| `{alias}` | {} | {adds} |\n", cells.join(" | "))),
    );

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/extensions.md");
    let page = fs::read_to_string(path).unwrap();
    let expected = format!("{}{HEADING}{table}", page.split(HEADING).next().unwrap());
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "docs/extensions.md is stale: run this test with UPDATE_DOCS=1");
}
