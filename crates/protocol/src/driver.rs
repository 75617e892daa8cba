//! What an external router driver watches and reports.
