//! One suite for every database. Starting a database takes longer than all its cases, so each is one test.

mod alone;
mod counters;
mod pace;
mod releases;
mod site;
mod sqlite;
mod together;

use baryon_lab::Product;
use site::{Backend, Site};

/// Runs each case on an empty database of its own.
macro_rules! run {
    ($backend:expr, $module:ident: $($case:ident),+ $(,)?) => {$(
        println!("case {}", stringify!($case));
        Box::pin($module::$case(&Site::new($backend))).await;
    )+};
}

async fn cases_for_all(backend: &Backend) {
    run!(backend, alone:
        answered_writes_are_there_after_reopening,
        a_failed_command_leaves_no_trace_and_spares_its_neighbours,
        any_text_is_stored_as_it_is,
        a_feed_has_each_change_once,
        a_newer_format_is_refused,
        an_unknown_field_is_refused,
        history_says_who_did_what,
        old_history_is_deleted,
        a_project_past_its_share_loses_its_own_oldest_history,
        an_interrupted_restore_is_named_and_can_be_finished,
        backups_move_between_databases,
        a_damaged_backup_changes_nothing,
    );
    run!(backend, releases: a_later_release_keeps_the_format_until_it_is_raised);
}

async fn cases_for_servers(product: Product) {
    if product.require() {
        cases_for(&Backend::Servers(product.start())).await;
    }
}

async fn cases_for(backend: &Backend) {
    cases_for_all(backend).await;
    run!(backend, releases:
        servers_are_upgraded_one_at_a_time,
        a_server_that_an_upgrade_missed_neither_reads_nor_writes,
    );
    run!(backend, together:
        every_server_reads_every_answered_write,
        servers_that_cannot_reach_the_leader_lose_no_update,
        a_cut_commit_counts_once,
        a_reservation_is_waited_out_even_if_the_lease_is_lost,
        a_cut_off_leader_is_replaced_and_catches_up,
        a_leader_that_leaves_fails_no_command,
        a_command_sent_as_the_leader_resigns_runs_once,
        a_command_sent_to_a_leader_that_has_left_runs_once,
        a_server_behind_the_log_reloads,
        lost_commits_start_a_new_epoch,
        running_servers_take_up_a_restored_backup,
        heartbeats_are_shared,
        settings_that_lose_writes_are_refused,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn on_sqlite() {
    cases_for_all(&Backend::Sqlite).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_postgresql() {
    cases_for_servers(Product::Postgres).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_mariadb() {
    cases_for_servers(Product::MariaDb).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_galera() {
    cases_for_servers(Product::Galera).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_mysql() {
    cases_for_servers(Product::MySql).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn behind_pgbouncer() {
    if Product::Postgres.require() && baryon_lab::require("pgbouncer") {
        cases_for(&Backend::Servers(vec![Product::Postgres.start().remove(0).behind_pgbouncer()])).await;
    }
}
