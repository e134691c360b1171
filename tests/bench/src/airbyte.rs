//! Airbyte's sources, each run alone with its records written to a file.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::Path,
    process::Command,
};

use anyhow::{bail, ensure};
use serde_json::{Value, json};
use tidegate_sim::{
    Content, salesforce, slack,
    tools::{AIRBYTE_SALESFORCE, AIRBYTE_SLACK},
};

use crate::{
    contender::command,
    source::{Hashes, Server, Source},
};

const LAUNCHER: &str = "launch.py";
const OUTPUT: &str = "out.jsonl";

/// Nothing can listen on port 0, so a request that goes around the launcher fails.
const CLOSED_PROXY: &str = "http://127.0.0.1:0";

pub fn prepare(source: &Source, folder: &Path) -> anyhow::Result<Command> {
    let (tool, addresses, streams, config) = match &source.server {
        Server::Salesforce { org, .. } => (
            AIRBYTE_SALESFORCE,
            ["source_salesforce", "https://login.salesforce.com", &org.origin],
            &["Account"][..],
            json!({
                "client_id": salesforce::CLIENT_ID,
                "client_secret": salesforce::client_secret(),
                "refresh_token": salesforce::refresh_token(),
            }),
        ),
        Server::Slack { slack, filled } => (
            AIRBYTE_SLACK,
            ["source_slack", "https://slack.com", &slack.api_origin],
            &["users", "channels", "channel_members", "channel_messages", "threads"][..],
            json!({
                "credentials": { "option_title": "API Token Credentials", "api_token": slack::token() },
                "start_date": format!("{:.0}", filled.since),
                "lookback_window": 0,
                "join_channels": false,
                "channel_filter": [],
            }),
        ),
        _ => bail!("Airbyte is compared only on Salesforce and Slack"),
    };
    let stream = |name| {
        json!({
            "stream": { "name": name, "json_schema": {}, "supported_sync_modes": ["full_refresh"] },
            "sync_mode": "full_refresh",
            "destination_sync_mode": "overwrite",
        })
    };
    let catalog = json!({ "streams": Vec::from_iter(streams.iter().map(stream)) });
    fs::write(folder.join("catalog.json"), catalog.to_string())?;
    fs::write(folder.join("config.json"), config.to_string())?;
    fs::write(folder.join(LAUNCHER), include_str!("airbyte.py"))?;

    let mut python = command(&tool.python()?, folder, &[LAUNCHER]);
    python.args(addresses).args([OUTPUT, "read", "--config", "config.json", "--catalog", "catalog.json"]);
    python.envs(["http_proxy", "https_proxy", "all_proxy"].map(|name| (name, CLOSED_PROXY))).envs([
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("NO_GCE_CHECK", "true"),
        ("OTEL_SDK_DISABLED", "true"),
        ("DO_NOT_TRACK", "1"),
        ("PYTHONUTF8", "1"),
    ]);
    Ok(python)
}

/// Whether it returned every field of every account, or the text of every message.
pub fn is_complete(source: &Source, folder: &Path) -> anyhow::Result<bool> {
    let (mut documents, mut texts) = (Hashes::new(), BTreeMap::new());
    for line in BufReader::new(File::open(folder.join(OUTPUT))?).lines() {
        let message: Value = serde_json::from_str(&line?)?;
        ensure!(message["trace"]["type"] != "ERROR", "{}", message["trace"]["error"]);
        let data = &message["record"]["data"];
        match (&source.server, data["ts"].as_str().zip(data["text"].as_str())) {
            (Server::Salesforce { accounts, .. }, _) if data.is_object() => {
                let (name, text) = accounts.document(data);
                documents.insert(name, Content::from(text).blake3());
            }
            (_, Some((ts, text))) => drop(texts.insert(ts.to_owned(), text.to_owned())),
            _ => {}
        }
    }
    Ok(match &source.server {
        Server::Slack { filled, .. } => texts == filled.texts,
        _ => documents == source.hashes,
    })
}
