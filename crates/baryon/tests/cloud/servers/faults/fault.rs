//! What can go wrong. Each fault is repaired before it returns.

use std::thread::sleep;
use std::time::Duration;

use baryon_lab::{Cut, eventually};
use fastrand::Rng;

use super::super::trio::LEASE;
use super::site::Site;

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    KillServer,
    PauseLeader,
    CutCommits,
    /// One server cannot reach the database.
    CutOffServer,
    /// Two servers both believe that they lead, as if a clock had jumped.
    LoseLease,
    /// PostgreSQL, or one node of Galera.
    CrashDatabase,
    KillOvnLeader,
}

impl Fault {
    pub const ALL: [Self; 7] = [
        Self::KillServer,
        Self::PauseLeader,
        Self::CutCommits,
        Self::CutOffServer,
        Self::LoseLease,
        Self::CrashDatabase,
        Self::KillOvnLeader,
    ];

    pub fn strike(self, site: &Site, random: &mut Rng) {
        let trio = &site.trio;
        let leader = trio.leader();
        // The leader's troubles matter most.
        let victim = (leader + random.choice([0, 0, 1, 2]).unwrap()) % 3;
        let outage = LEASE.mul_f64(random.f64() * 1.5);
        match self {
            Self::KillServer => {
                trio.servers[victim].kill();
                sleep(outage);
                trio.servers[victim].start();
            }
            Self::PauseLeader => trio.servers[leader].pause(|| sleep(LEASE + outage)),
            Self::CutCommits => {
                for cut in Cut::ALL {
                    trio.relays.iter().for_each(|relay| relay.cut_a_commit(cut));
                    eventually("a commit is cut", || trio.relays.iter().any(|relay| relay.has_cut_all()));
                }
            }
            Self::CutOffServer => {
                trio.relays[victim].block();
                sleep(outage);
                trio.relays[victim].unblock();
            }
            Self::LoseLease => {
                for _ in 0..5 {
                    trio.sql("UPDATE baryon_head SET holder = 0");
                    sleep(Duration::from_millis(random.u64(..400)));
                }
            }
            Self::CrashDatabase => {
                let node = &trio.nodes[victim % trio.nodes.len()];
                node.kill();
                sleep(outage);
                node.start();
            }
            Self::KillOvnLeader => site.ovn.kill_leader_for(outage),
        }
    }
}
