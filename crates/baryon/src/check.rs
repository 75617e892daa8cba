//! `baryon config`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use baryon_api::Remark;
use baryon_config::{Finding, Place, Program, ServerSettings, Sources, Verdict, check};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::config::ConfigArgs;

/// The command would start, and not do all that the files say. 2 is for a mistake on the command line.
const NOT_OBEYED: u8 = 3;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say of each key in the files whether it is used, not needed or unsupported
    ///
    /// Exits with 1 if a file or a value would stop the start, and else with 3 if a key is unsupported or unknown.
    Check {
        #[command(flatten)]
        config: ConfigArgs,
        /// The files are for only one of `serve` and `agent`
        #[arg(long = "for", value_name = "COMMAND")]
        program: Option<Program>,
        /// Print the findings as JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn run(Command::Check { config, program, json }: Command) -> Result<ExitCode> {
    let sources = config.sources();
    ensure!(!sources.is_empty(), "there is nothing to check: give --config-file or --config-dir");
    let mut findings = check(&sources, program.as_ref().map_or(Program::ALL, std::slice::from_ref))?;
    if program != Some(Program::Agent) {
        findings.extend(check_policy(&sources));
    }
    let text = if json { format!("{:#}\n", as_json(&findings)) } else { as_table(&findings) };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ => {}
    }
    Ok(match findings.iter().map(|finding| finding.verdict).max() {
        Some(Verdict::Invalid) => ExitCode::FAILURE,
        Some(Verdict::Unsupported | Verdict::Unknown) => NOT_OBEYED.into(),
        Some(Verdict::Used | Verdict::Overridden | Verdict::NotNeeded) | None => ExitCode::SUCCESS,
    })
}

/// Only the rules that there is something to say about.
fn check_policy(sources: &Sources) -> Vec<Finding> {
    let finding = |verdict, Remark { file, line, rule, problem, is_unused }| Finding {
        place: Some(Place { file: file.into(), line }),
        section: "policy".into(),
        key: rule.into(),
        verdict: if is_unused { Verdict::Unknown } else { verdict },
        reason: problem,
    };
    match ServerSettings::load(sources).map(|(settings, _)| baryon_api::load_policy(&settings)) {
        Ok(Ok(policy)) => {
            policy.warnings().iter().map(|it| finding(Verdict::Unsupported, it.clone())).collect()
        }
        Ok(Err(error)) => vec![finding(Verdict::Invalid, error)],
        Err(_) => Vec::new(),
    }
}

fn as_json(findings: &[Finding]) -> Value {
    let keys = findings.iter().map(|Finding { place, section, key, verdict, reason }| {
        let (file, line) = place.as_ref().map(|place| (place.file.to_string_lossy(), place.line)).unzip();
        json!({"file": file, "line": line, "section": section, "key": key, "verdict": verdict, "reason": reason})
    });
    json!({"keys": Vec::from_iter(keys)})
}

fn as_table(findings: &[Finding]) -> String {
    let (mut text, mut file) = (String::new(), None);
    for finding in findings {
        let (own_file, line) =
            finding.place.as_ref().map(|place| (&place.file, place.line.to_string())).unzip();
        if file.replace(own_file) != Some(own_file) {
            text += &own_file.map_or("in no file\n".into(), |file| format!("{}\n", file.display()));
        }
        text += &format!("{:>5}  {:<11}  {finding}\n", line.unwrap_or_default(), finding.verdict.as_str());
    }
    let counts = findings.iter().map(|finding| finding.verdict).sorted().dedup_with_count();
    let mut counts = counts.map(|(count, verdict)| format!("{count} {verdict}"));
    let summary = if findings.is_empty() { "the files set no key".into() } else { counts.join(", ") };
    text + &summary + "\n"
}
