//! The console's files, as they are in `crates/api/console/src`.

macro_rules! embed {
    ($($name:literal,)+) => {
        pub fn find(name: &str) -> Option<&'static str> {
            match name {
                $($name => Some(include_str!(concat!("../../console/src/", $name))),)+
                _ => None,
            }
        }
    };
}

embed! {
    "api.js",
    "cloud.js",
    "dom.js",
    "feed.js",
    "find.js",
    "index.html",
    "logo.svg",
    "main.js",
    "pages/health.js",
    "pages/host.js",
    "pages/index.js",
    "pages/network.js",
    "pages/port.js",
    "pages/ports.js",
    "pages/resource.js",
    "pages/router.js",
    "pages/topology.js",
    "pages/trace.js",
    "parts/agents.js",
    "parts/bindings.js",
    "parts/conversion.js",
    "parts/findings.js",
    "parts/groups.js",
    "parts/history.js",
    "parts/icons.js",
    "parts/migration.js",
    "parts/port-table.js",
    "parts/trace-form.js",
    "parts/widgets.js",
    "ports.js",
    "search.js",
    "session.js",
    "shell.js",
    "sign-in.js",
    "styles/parts.css",
    "styles/shell.css",
    "styles/theme.css",
    "styles/topology.css",
    "theme.js",
    "topology/cards.js",
    "topology/keys.js",
    "topology/layout.js",
    "topology/map.js",
    "topology/path.js",
    "topology/wires.js",
}

pub fn content_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}
