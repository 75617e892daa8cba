//! The log, on standard error: lines of text, or JSON with the members of oslo.log's.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, fmt, panic, process};

use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use crate::request::Request;

/// The targets that operators' filters and JSON lines have, each with the module path that it stands for. So
/// `baryon_host::router` is the crate `baryon_host_router`.
const TARGETS: [(&str, &str); 2] =
    [("baryon_host::", "baryon_host_"), ("baryon::serve::ovn", "baryon_ovn::run")];

static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub debug: bool,
    pub json: bool,
}

/// To be called once. `RUST_LOG` overrides what is logged.
pub fn start(style: Style) {
    // Libraries stay quiet with `debug`: nobody has made sure that they keep secrets.
    let usual = if style.debug { "info,baryon=debug" } else { "info" };
    let filter =
        env::var("RUST_LOG").ok().and_then(|text| parse_filter(&text)).unwrap_or_else(|| usual.into());
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    // Its complaint about a line that it cannot write would go the same way, and panic.
    let logger = logger.log_internal_errors(false);
    if style.json {
        logger.event_format(Json).init();
        IS_JSON.store(true, Relaxed);
        panic::set_hook(Box::new(log_panic));
    } else {
        logger.with_target(false).with_ansi(io::stderr().is_terminal()).fmt_fields(AfterRequest).init();
    }
}

fn parse_filter(directives: &str) -> Option<EnvFilter> {
    let with_paths =
        TARGETS.iter().fold(directives.to_owned(), |text, (name, path)| text.replace(name, path));
    EnvFilter::try_new(with_paths).ok()
}

fn target_of(module: &str) -> String {
    TARGETS.iter().fold(module.to_owned(), |text, (name, path)| text.replace(path, name))
}

/// If so, nothing else may be written to standard error.
pub fn is_json() -> bool {
    IS_JSON.load(Relaxed)
}

fn log_panic(panic: &panic::PanicHookInfo) {
    let trace = Some(Backtrace::capture()).filter(|trace| trace.status() == BacktraceStatus::Captured);
    tracing::error!(traceback = trace.map(tracing::field::display), "{panic}");
}

/// Puts `[global-id id user project]` before a message, as oslo.log does.
struct AfterRequest;

impl<'w> FormatFields<'w> for AfterRequest {
    fn format_fields<R: RecordFields>(&self, mut out: Writer<'w>, fields: R) -> fmt::Result {
        let write = |request: &Request| {
            let global_id = request.global_id.as_deref().unwrap_or("-");
            let (user, project) = request.caller.get().map_or(("-", "-"), |(user, project)| (user, project));
            write!(out, "[{global_id} {} {} {}] ", request.id, user.escape_debug(), project.escape_debug())
        };
        Request::current(write).transpose()?;
        DefaultFields::new().format_fields(out, fields)
    }
}

struct Json;

impl<S, N> FormatEvent<S, N> for Json
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let (now, mut extra) = (jiff::Timestamp::now(), Members::default());
        event.record(&mut extra);
        let context = Request::current(|request| {
            let caller = request.caller.get();
            json!({
                "request_id": request.id,
                "global_request_id": request.global_id,
                "user": caller.map(|(user, _)| user),
                "project_id": caller.map(|(_, project)| project),
            })
        });
        let (message, level) = (extra.0.remove("message"), *event.metadata().level());
        let line = json!({
            "asctime": format!("{now:.6}"),
            "created": now.as_duration().as_secs_f64(),
            "levelname": if level == Level::WARN { "WARNING" } else { level.as_str() },
            "name": target_of(event.metadata().target()),
            "process": process::id(),
            "message": message,
            "context": context.unwrap_or_else(|| json!({})),
            "extra": extra.0,
        });
        writeln!(out, "{line}")
    }
}

#[derive(Default)]
struct Members(Map<String, Value>);

impl Members {
    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().into(), value.into());
    }
}

impl Visit for Members {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.add(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_names_the_hosts_crates_as_parts_of_baryon_host() {
        let shown = |directives| {
            let logger = tracing_subscriber::fmt().with_env_filter(parse_filter(directives).unwrap());
            tracing::subscriber::with_default(
                logger.finish(),
                || tracing::enabled!(target: "baryon_host_router::elector", Level::DEBUG),
            )
        };
        assert!(
            shown("baryon=debug")
                && shown("baryon_host=debug")
                && shown("baryon_host::router::elector=debug")
        );
        assert!(!shown("info,baryon_host::firewall=debug"));
    }

    #[test]
    fn a_module_that_has_moved_keeps_its_target() {
        assert_eq!(parse_filter("baryon::serve::ovn=warn").unwrap().to_string(), "baryon_ovn::run=warn");
        assert_eq!(target_of("baryon_ovn::run"), "baryon::serve::ovn");
        assert_eq!(target_of("baryon_host_firewall::installer"), "baryon_host::firewall::installer");
    }
}
