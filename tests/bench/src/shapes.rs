//! Every command, and every route that lists, on stores of awkward shapes and of several sizes.

use std::{fs, path::Path};

use anyhow::{Context, ensure};
use clap::ValueEnum;
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tidegate_sim::graph::{Consent, Grantee, Graph, Library, Permission};

use crate::installation::{DATA, Installation, Server, answer, block_on, record_id, stat};

/// A chain of folders is this deep, and has a file on each level.
const LEVELS: usize = 250;
const FILES_PER_FEED: usize = 10;
/// The documents that share all the versions of a history.
const REVISED: usize = 10;
/// They read everything.
const READER: &str = "reader@acme.example";

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Shape {
    /// Chains of 250 folders.
    Deep,
    /// One folder.
    Flat,
    /// Each file has readers of its own.
    Unique,
    /// A library for each ten files.
    Feeds,
    /// Ten ingested documents, whose versions are the items.
    History,
}

/// One store, and the CPU seconds of each thing that was done to it.
struct Trial {
    installation: Installation,
    items: usize,
    documents: usize,
    /// The record that was made last, and its content.
    last: (String, String),
    /// Each cost, in the unit that its title names.
    costs: Vec<(String, f64)>,
}

/// Prints a table of its own, with a figure for each size in each cell.
pub fn bench(program: &Path, shapes: &[Shape], sizes: &[usize]) -> anyhow::Result<()> {
    let mut rows: Vec<(String, Vec<Vec<String>>)> = Vec::new();
    for (column, &shape) in shapes.iter().enumerate() {
        for &items in sizes {
            for (title, cost) in measure(program, shape, items).with_context(|| format!("{shape:?}, {items} items"))? {
                let known = rows.iter().position(|(known, _)| *known == title);
                let row = known.unwrap_or(rows.len());
                rows.extend(known.is_none().then(|| (title, vec![Vec::new(); shapes.len()])));
                rows[row].1[column].push(format!("{cost:.0}"));
            }
        }
    }
    let sizes = Vec::from_iter(sizes.iter().map(usize::to_string)).join(" / ");
    let names = Vec::from_iter(shapes.iter().map(|shape| format!("{shape:?}"))).join(" | ");
    println!("| CPU time at {sizes} items | {names} |\n|---|{}", "--:|".repeat(shapes.len()));
    for (title, cells) in rows {
        println!("| {title} | {} |", Vec::from_iter(cells.iter().map(|cell| cell.join(" / "))).join(" | "));
    }
    Ok(())
}

fn measure(program: &Path, shape: Shape, items: usize) -> anyhow::Result<Vec<(String, f64)>> {
    let mut trial = match shape {
        Shape::History => block_on(Trial::ingest(program, items))?,
        _ => Trial::sync(program, shape, items)?,
    };
    trial.read(if shape == Shape::History { "upload:gateway" } else { "sharepoint.bench" })?;
    block_on(trial.page())?;
    trial.keep_up()?;
    Ok(trial.costs)
}

fn readers(other: usize) -> [Permission; 2] {
    [READER.into(), format!("person-{other}@acme.example")].map(|address| Permission::read(Grantee::SiteUser(address)))
}

fn field(printed: &str, name: &str) -> Option<usize> {
    serde_json::from_str::<Value>(printed).ok()?[name].as_u64()?.try_into().ok()
}

impl Trial {
    fn sync(program: &Path, shape: Shape, items: usize) -> anyhow::Result<Trial> {
        let graph = Graph::start(Consent::FullControl);
        let site = graph.add_site("/sites/bench", "Bench");
        let (mut libraries, mut last) = (Vec::<Library>::new(), Default::default());
        for file in 0..items {
            if file == 0 || (shape == Shape::Feeds && file % FILES_PER_FEED == 0) {
                libraries.push(site.add_library(&format!("Library{file}")));
                libraries[libraries.len() - 1].share("", readers(0));
            }
            let (library, content) = (&libraries[libraries.len() - 1], file.to_string());
            let path = match shape {
                Shape::Deep => format!("{}/{}{file}.txt", file / LEVELS, "d/".repeat(file % LEVELS)),
                _ => format!("{file}.txt"),
            };
            library.put(&path, content.as_str());
            if shape == Shape::Unique {
                library.share(&path, readers(file));
            }
            last = (record_id("sharepoint", &library.external_id(&path)), content);
        }
        let config = format!(
            "[connectors.sharepoint.bench]\nenabled = false\nscope = [\"{}\"]\n\
             settings.permissions = \"hierarchical\"\n{}",
            site.url(),
            graph.connection_lines()
        );
        let installation = Installation::new(program, &config)?;
        let mut trial = Trial { installation, items, documents: items, last, costs: Vec::new() };
        let run = |options: &[&'static str]| [&["connector", "run", "sharepoint"], options].concat();
        let ingests = |count| move |printed: &str| stat(printed, "ingested") == Some(count);
        trial
            .per_item("preview", &["connector", "preview", "sharepoint"], |it| field(it, "documents") == Some(items))?;
        for option in ["--record", "--replay"] {
            trial.per_item(&format!("run {option}"), &run(&[option, "traffic.har"]), ingests(items))?;
            fs::remove_dir_all(trial.installation.path(DATA))?;
        }
        trial.per_item("run", &run(&[]), ingests(items))?;
        trial.per_item("run --full", &run(&["--full"]), |it| stat(it, "unchanged") == Some(items))?;
        trial.once("run, no change", &run(&[]), ingests(0))?;
        Ok(trial)
    }

    async fn ingest(program: &Path, items: usize) -> anyhow::Result<Trial> {
        let (installation, versions) = (Installation::new(program, "")?, items / REVISED);
        let server = &installation.serve()?;
        let revise = async |document| {
            for version in 1..=versions {
                let (name, content) = (format!("{document}.txt"), format!("{document}.{version}"));
                let options = json!({"sourceMeta": {"acl": [READER]}});
                let upload = json!({"format": "text", "name": name, "content": content, "options": options});
                ensure!(answer(server.post("/v1/ingest", &upload)).await?["version"] == version, "a version is lost");
            }
            Ok(())
        };
        try_join_all((0..REVISED).map(revise)).await?;
        let costs = vec![("`POST /v1/ingest`, µs an item".into(), server.cpu_seconds()? * 1e6 / items as f64)];
        let last = (record_id("upload", "0.txt"), format!("0.{versions}"));
        Ok(Trial { installation, items: versions * REVISED, documents: REVISED, last, costs })
    }

    fn cpu(&self, title: &str, arguments: &[&str], is_right: impl Fn(&str) -> bool) -> anyhow::Result<f64> {
        let (usage, printed) = self.installation.time(&[arguments, &["--json"]].concat())?;
        ensure!(is_right(&printed), "`{title}` gave a wrong answer: {printed:.500}");
        Ok(usage.cpu)
    }

    fn per_item(&mut self, title: &str, arguments: &[&str], is_right: impl Fn(&str) -> bool) -> anyhow::Result<()> {
        let cost = self.cpu(title, arguments, is_right)? * 1e6 / self.items as f64;
        self.costs.push((format!("`{title}`, µs an item"), cost));
        Ok(())
    }

    fn once(&mut self, title: &str, arguments: &[&str], is_right: impl Fn(&str) -> bool) -> anyhow::Result<()> {
        self.costs.push((format!("`{title}`, ms"), self.cpu(title, arguments, is_right)? * 1e3));
        Ok(())
    }

    fn read(&mut self, connection: &str) -> anyhow::Result<()> {
        let (items, documents, (id, content)) = (self.items, self.documents, self.last.clone());
        let lines = |count| move |printed: &str| printed.lines().count() == count;
        self.per_item("records", &["records"], lines(documents))?;
        self.per_item("records --as", &["records", "--as", READER], lines(documents))?;
        self.per_item("records --as, none", &["records", "--as", "stranger@acme.example"], lines(0))?;
        // The oldest change gives a time at which there was little, and to which each history must be searched.
        let changes = self.installation.output(&["changes", "--json"])?;
        let oldest: Value = serde_json::from_str(changes.lines().next().context("no change")?)?;
        let as_of = ["records", "--as-of", &oldest["record"]["recordedAt"].to_string()];
        self.per_item("records --as-of", &as_of, |it| oldest["id"].as_str().is_some_and(|id| it.contains(id)))?;
        self.per_item("changes", &["changes"], lines(items))?;
        self.per_item("export", &["export", "out"], |it| field(it, "written") == Some(documents))?;
        self.per_item("export, again", &["export", "out"], |it| field(it, "unchanged") == Some(documents))?;
        self.once("show", &["show", &id], |it| it.contains(&id))?;
        let hash = blake3::hash(content.as_bytes()).to_string();
        self.once("cat", &["cat", &id], |it| it.contains(&hash) && it.contains("contentBase64"))?;
        self.once("why --as", &["why", &id, "--as", READER], |it| it.contains("\"allowed\":true"))?;
        self.once("status", &["status"], |it| field(it, "documents") == Some(documents))?;
        self.once("failures", &["connector", "failures", connection], lines(0))?;
        self.once("audit", &["audit"], |it| it.contains("run.finished") || it.contains("token.created"))
    }

    async fn page(&mut self) -> anyhow::Result<()> {
        let server = self.installation.serve()?;
        for (title, path, expected) in [
            ("/v1/records", "/v1/records?".into(), self.documents),
            ("/v1/records?as=", format!("/v1/records?as={READER}&"), self.documents),
            ("/v1/changes", "/v1/changes?".into(), self.items),
            ("…/versions", format!("/v1/records/{}/versions?", self.last.0), self.items / self.documents),
        ] {
            let before = server.cpu_seconds()?;
            ensure!(count_pages(&server, &path).await? == expected, "{title} lists another number");
            let cost = (server.cpu_seconds()? - before) * 1e6 / self.items as f64;
            self.costs.push((format!("`GET {title}`, µs an item"), cost));
        }
        Ok(())
    }

    fn keep_up(&mut self) -> anyhow::Result<()> {
        let (id, items) = (self.last.0.clone(), self.items);
        let is_sound = |it: &str| field(it, "problems") == Some(0) && field(it, "changes") == Some(items);
        self.per_item("store check --content", &["store", "check", "--content"], is_sound)?;
        self.per_item("store backup", &["store", "backup", "backup"], |it| field(it, "seq") == Some(items))?;
        self.per_item("store erase", &["store", "erase", &id], |it| it.contains(&id))?;
        // A retention of under a millisecond takes all history.
        let prune = ["store", "prune", "--retention-days", "0.000000001"];
        self.per_item("store prune", &prune, |it| field(it, "changes") >= Some(items))
    }
}

/// How many items a list has, on all its pages.
async fn count_pages(server: &Server, path: &str) -> anyhow::Result<usize> {
    let (mut count, mut position) = (0, String::new());
    loop {
        let page = answer(server.get(&format!("{path}{position}"))).await?;
        count += page["items"].as_array().context("no items")?.len();
        position = match &page["next"] {
            next if next.is_null() || page["more"] == false => return Ok(count),
            Value::String(cursor) => format!("cursor={cursor}"),
            number => format!("after={number}"),
        };
    }
}
