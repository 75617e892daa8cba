//! What both commands log, under oslo.log's names.

use crate::key::keys;

keys! {
    Logging {
        /// Log more, and every request. `RUST_LOG` overrides it.
        debug: bool = "false";
        /// Log one JSON object on each line.
        use_json: bool = "false";
    }
}
