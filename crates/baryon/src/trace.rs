//! `baryon trace`.

use std::net::IpAddr;

use anyhow::Result;
use baryon_explain::trace::{Step, Trace, Verdict};

use crate::client::{CloudArgs, query, read, say, say_json};

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if nothing stops the packet or its reply, 1 if something does, and 2 on an error."
)]
pub struct Args {
    /// A port's name or id, a server's id, or an address. One that none of your ports has is outside the cloud
    from: String,
    /// The same. From outside, a port is reached at its floating IP
    to: String,
    /// Open a TCP connection to this port [default: ping]
    #[arg(long, value_name = "PORT", conflicts_with_all = ["udp", "icmp"])]
    tcp: Option<u16>,
    /// Send a UDP datagram to this port
    #[arg(long, value_name = "PORT", conflicts_with = "icmp")]
    udp: Option<u16>,
    /// Send a ping
    #[arg(long)]
    icmp: bool,
    /// Send from this address, in place of the port's first
    #[arg(long, value_name = "ADDRESS")]
    source: Option<IpAddr>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cloud: CloudArgs,
}

/// Returns whether the packet and its reply get through.
pub async fn run(args: Args) -> Result<bool> {
    let protocol = args.tcp.map(|_| "tcp").or(args.udp.map(|_| "udp")).unwrap_or("icmp");
    let (port, source) =
        (args.tcp.or(args.udp).map(|it| it.to_string()), args.source.map(|it| it.to_string()));
    let optional = [("port", &port), ("source", &source)].map(|(key, value)| Some((key, value.as_deref()?)));
    let pairs = [("from", &*args.from), ("to", &*args.to), ("protocol", protocol)];
    let query = query(pairs.into_iter().chain(optional.into_iter().flatten()));
    let answer = args.cloud.open()?.get(&format!("/v2.0/baryon/trace?{query}")).await?;
    let trace: Trace = read(&answer["trace"])?;
    if args.json {
        say_json(&answer["trace"])?;
    } else {
        show("Request", &trace.request)?;
        show("Reply", &trace.reply)?;
        say(match trace.verdict {
            Verdict::Delivered => "Delivered, and so is the reply.",
            Verdict::Left => "Nothing stops it as far as it can be followed.",
            Verdict::Dropped if trace.reply.is_empty() => "The request is dropped.",
            Verdict::Dropped => "The request arrives, and the reply is dropped.",
        })?;
    }
    Ok(trace.verdict != Verdict::Dropped)
}

fn show(title: &str, steps: &[Step]) -> Result<()> {
    if !steps.is_empty() {
        say(title)?;
    }
    for step in steps {
        say(format!("  {:4}  {}", if step.stops { "STOP" } else { "ok" }, step.text))?;
        step.advice.iter().try_for_each(|advice| say(format!("        -> {advice}")))?;
    }
    Ok(())
}
