//! What Nova is told.

use crate::key::keys;

keys! {
    Nova {
        /// Send `network-vif-plugged`, `-unplugged` and `-deleted`, if `[nova]` says how.
        notify_nova_on_port_status_changes: bool = "true", section("DEFAULT");
        /// Send `network-changed`, if `[nova]` says how.
        notify_nova_on_port_data_changes: bool = "true", section("DEFAULT");
    }
}
