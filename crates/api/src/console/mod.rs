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
    routes.public(Method::GET, "/console", async |call| front_page(&if_on(call)?));
    routes.public(Method::GET, "/console/settings", async |call| Ok(settings(&if_on(call)?)));
    routes.public(Method::GET, "/console/{*file}", async |call| file(if_on(call)?.param("file")));
    routes.public(Method::POST, "/console/token", async |call| sign_in::token(if_on(call)?).await);
}

fn if_on(call: Call) -> Result<Call> {
    if call.settings().http.console { Ok(call) } else { Err(Fault::not_found("The console is turned off.")) }
}

/// Every link is relative, to work under any prefix, and so the page's own address must end in a slash.
fn front_page(call: &Call) -> Result<Reply> {
    if call.url().ends_with('/') {
        return file("index.html");
    }
    Ok(Reply::no_content().with_status(StatusCode::FOUND).with_header(LOCATION, "console/"))
}

fn settings(call: &Call) -> Reply {
    Reply::ok(&serde_json::json!({"passwords": call.settings().http.console_passwords}))
}

fn file(name: &str) -> Result<Reply> {
    let text = files::find(name).ok_or_else(|| Fault::not_found("The console has no such file."))?;
    Ok(Reply::fixed(files::content_type(name), text)
        .with_header(CONTENT_SECURITY_POLICY, CONTENT_POLICY)
        .with_header(X_CONTENT_TYPE_OPTIONS, "nosniff")
        .with_header(REFERRER_POLICY, "no-referrer")
        .with_header(CACHE_CONTROL, "no-cache"))
}
