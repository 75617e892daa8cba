//! What an OVSDB server sends.

use baryon_ovsdb::{Client, Endpoint, Monitor, Result};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;

use super::fuzz;

/// A server's side of connecting, monitoring and one transaction.
const GREETING: &str = r#"{"id":1,"result":{"tables":{"Database":{"columns":{"model":{"type":"string"},
"connected":{"type":"boolean"},"leader":{"type":"boolean"}}}}}}
{"id":2,"result":{"Database":{"00000000-0000-0000-0000-000000000001":{"initial":{"connected":true}}}}}"#;
const CONVERSATION: &str = r#"{"id":3,"result":{"tables":{"T":{"columns":{"name":{"type":"string"},
"set":{"type":{"key":{"type":"uuid"},"min":0,"max":"unlimited"}},"one":{"type":{"key":"integer","min":0,"max":1}},
"map":{"type":{"key":"string","value":"string","min":0,"max":"unlimited"}}}}}}}
{"id":4,"result":{"T":{"00000000000000000000000000000001":{"initial":{"name":"a}\"{","one":7,"map":["map",[["k","v"]]]}}}}}
{"id":"probe","method":"echo","params":[]}
{"method":"update2","params":["Zoo",{"T":{"00000000000000000000000000000001":{"modify":{"one":["set",[]],
"map":["map",[["k","w"],["l","v"]]],"set":["set",[["uuid","00000000000000000000000000000002"]]]}},
"00000000000000000000000000000002":{"insert":{"name":"b"}}}}]}
{"method":"update2","params":["Zoo",{"T":{"00000000000000000000000000000002":{"delete":null}}}]}
{"id":5,"result":[{"count":1},{"rows":[{"name":"a"}]},null],"error":null}"#;

async fn converse(endpoint: &Endpoint) -> Result<()> {
    let mut client = Client::connect(endpoint, "Zoo").await?;
    client.monitor([Monitor::new("T", ["name", "set", "one", "map"])]).await?;
    client.transact(&[]).await?;
    for (_, row) in client.replica().rows("T") {
        row.columns().for_each(|(_, datum)| assert!(serde_json::to_string(datum).is_ok()));
    }
    Ok(())
}

#[test]
fn ovsdb_messages() {
    let words = [
        "{",
        "}",
        "[",
        "]",
        ",",
        "null",
        "true",
        "1.5",
        "set",
        "map",
        "uuid",
        "modify",
        "insert",
        "delete",
        "name",
        "one",
        "T",
        "real",
        r#"["set",[]]"#,
        r#"["map",[]]"#,
        "00000000000000000000000000000002",
        "_Server",
    ];
    let directory = TempDir::new().unwrap();
    let socket = directory.path().join("db.sock");
    let endpoint = format!("unix:{}", socket.display()).parse().unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(async { UnixListener::bind(&socket) }).unwrap();
    fuzz(1500, &[CONVERSATION], &words, |text| {
        let server = async {
            let (mut stream, _) = listener.accept().await?;
            stream.write_all([GREETING, text].concat().as_bytes()).await?;
            stream.shutdown().await?;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        };
        runtime.block_on(async { tokio::join!(converse(&endpoint), server) }).0.is_ok()
    });
}
