//! The web console. Its files are public, since all that it shows comes from the API, under the API's policy.

mod files;
mod sign_in;

use http::StatusCode;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, LOCATION, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};

use crate::http::{Call, Fault, Method, Reply, Result, Routes};

/// With trusted types and no policy to make one, the browser refuses to parse any string as markup.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub fn register(routes: &mut Routes) {
    routes.public(Method::GET, "/console", front_page);
    routes.public(Method::GET, "/console/{*file}", async |call: Call| file(&call, call.param("file")));
    routes.public(Method::POST, "/console/token", sign_in::token);
}

/// Every link is relative, to work under any prefix, and so the page's own address must end in a slash.
async fn front_page(call: Call) -> Result<Reply> {
    ensure_on(&call)?;
    if call.url().ends_with('/') {
        return file(&call, "index.html");
    }
    Ok(Reply::no_content().with_status(StatusCode::FOUND).with_header(LOCATION, "console/"))
}

fn ensure_on(call: &Call) -> Result<()> {
    if call.settings().http.console { Ok(()) } else { Err(Fault::not_found("The console is turned off.")) }
}

fn file(call: &Call, name: &str) -> Result<Reply> {
    ensure_on(call)?;
    if name == "settings" {
        return Ok(Reply::ok(&serde_json::json!({"passwords": call.settings().http.console_passwords})));
    }
    let text = files::find(name).ok_or_else(|| Fault::not_found("The console has no such file."))?;
    Ok(Reply::fixed(files::content_type(name), text)
        .with_header(CONTENT_SECURITY_POLICY, CONTENT_POLICY)
        .with_header(X_CONTENT_TYPE_OPTIONS, "nosniff")
        .with_header(REFERRER_POLICY, "no-referrer")
        .with_header(CACHE_CONTROL, "no-cache"))
}
