//! `baryon demo`, as a newcomer runs it.

use std::fs;
use std::process::Command;

use baryon_lab::{Process, eventually, output_of, require_lab};

use crate::BARYON;

#[test]
fn the_demo_shows_guests_leasing_and_talking() {
    require_lab!();
    assert_story(&[]);
}

#[test]
fn the_demo_works_on_ovn_too() {
    require_lab!("ovn-controller");
    assert_story(&["--backend", "ovn"]);
}

fn assert_story(options: &[&str]) {
    let story = output_of(Command::new(BARYON).arg("demo").args(options).current_dir("/"));
    for claim in
        ["alice is wired on host1", "alice pings bob", "alice pings her gateway", "One rule lets it in"]
    {
        assert!(story.contains(&format!("✓ {claim}")), "{story}");
    }
}

#[test]
fn a_kept_demo_can_be_used_as_it_says_and_even_kill_9_leaves_nothing() {
    require_lab!("openstack");
    let directory = tempfile::tempdir().unwrap();
    let mark = format!("BARYON_TEST_MARK={}", directory.path().display());
    let mut command = Command::new(BARYON);
    command.args(["demo", "--keep"]).env("BARYON_TEST_MARK", directory.path()).env_remove("SUDO_USER");
    command.env("TMPDIR", directory.path()).env("HOME", directory.path()).current_dir(directory.path());
    command.env("PATH", &*baryon_lab::SEARCH_PATH).env_remove("BARYON_LAB_IN_USER_NAMESPACE");
    let mut demo = Process::spawn(command, directory.path().join("log"));
    eventually("the demo is ready", || {
        assert!(demo.exit_status().is_none(), "{}", demo.log());
        demo.log().contains("Ctrl-C")
    });

    let log = demo.log();
    let follow = |hint: &str, more: &str| {
        let line = log.lines().skip_while(|line| !line.contains(hint)).nth(1).unwrap();
        output_of(Command::new("sh").args(["-c", &format!("{line} {more}")]).env("no_proxy", "*"))
    };
    assert!(follow("# Use the API", "").contains("carol"));
    assert_eq!(follow("# Enter alice", "-c 'busybox ping -c 1 -w 30 bob >/dev/null && uname -n'"), "alice\n");

    // All that the demo starts inherits its environment. Namespaces and their links go with their last process.
    let survivors = || {
        let environments =
            fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| fs::read(entry.path().join("environ")));
        environments.filter(|environment| String::from_utf8_lossy(environment).contains(&mark)).count()
    };
    assert!(survivors() > 10);
    drop(demo);
    eventually("nothing of the demo runs", || survivors() == 0);
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1, "only this test's log is left");
}

#[test]
fn the_migration_demo_compares_plain_plugging_with_baryons() {
    require_lab!();
    let story = output_of(Command::new(BARYON).args(["demo", "--migrate"]));
    let line = |claim: &str| story.lines().find(|line| line.contains(claim)).unwrap_or_default();
    assert!(
        line("✓ Plain").contains("packets lost, longest gap") && !line("✓ Plain").contains(" 0 of"),
        "{story}"
    );
    assert!(line("✓ Baryon").contains("packets lost, longest gap"), "{story}");
}

#[test]
fn the_conversion_demo_takes_a_cloud_to_ovn() {
    require_lab!("ovn-controller");
    let story = output_of(Command::new(BARYON).args(["demo", "--convert"]));
    assert!(story.contains("Next: Remove convert_to_ovn") && story.contains("Over VXLAN"), "{story}");
}
