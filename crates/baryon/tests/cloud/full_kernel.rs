//! For tests of VLAN devices and of the bridge family's connection tracking, which some kernels lack.

use std::env;
use std::process::Command;

use baryon_lab::{EMULATED, Machine, output_of, require};

/// Runs `test` here if this kernel has both. Otherwise it runs the calling test again under Debian's, which is slow.
pub fn run(test: impl FnOnce()) {
    let has_both = "ip link add a type veth; ip link add link a name a.1 type vlan id 1
        nft 'add table bridge t; add chain bridge t c; add rule bridge t c meta ibrname a ct state new'";
    if env::var_os(EMULATED).is_some() || Machine::new("probe").succeeds(has_both) {
        return test();
    }
    require!("cpio", "depmod");
    let mut rerun = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/with-full-kernel"));
    rerun.env("LAB_TIMEOUT", "3600").args(["env", &format!("{EMULATED}=1")]).arg(env::current_exe().unwrap());
    let output =
        output_of(rerun.args(["--include-ignored", "--exact", std::thread::current().name().unwrap()]));
    assert!(output.contains("1 passed"), "{output}");
}

/// Loads modules, but only into a kernel that [`run`] has booted.
pub fn load(modules: &str) -> bool {
    env::var_os(EMULATED).is_some()
        && Command::new("modprobe").arg("-a").args(modules.split(' ')).status().unwrap().success()
}
