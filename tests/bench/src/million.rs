//! A large organisation, and smaller ones to compare it with: its sync, its store, who reads what, and a re-share.

use std::{
    cell::Cell,
    collections::BTreeSet,
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use tidegate_sim::{
    graph::{self, Consent, Graph, Library, Permission},
    organisation::Organisation,
};

use crate::{
    contender::disk_bytes,
    installation::{DATA, Installation, Server, answer, block_on, record_id, stat},
    meter::Usage,
};

const CHECKED_IDS: usize = 1000;
const SMALLEST: usize = 1000;
/// Commands that take milliseconds are run this many times more often.
const BRIEF: u32 = 5;

/// A synced organisation.
struct Synced {
    organisation: Organisation,
    library: Library,
    installation: Installation,
    graph: Graph,
}

/// What is compared between sizes. Times are CPU seconds.
struct Costs {
    per_item: f64,
    no_change: f64,
    empty_status: f64,
    status: f64,
    check: f64,
    /// Rows of the table of re-shares.
    reshares: [String; 2],
}

/// Prints tables of its own. There are a tenth as many people as files, and a fifth as many groups as people.
pub fn bench(program: &Path, files: usize, runs: u32) -> anyhow::Result<()> {
    println!("| Files | Command | Result | CPU s | Wall s | Peak MB |");
    println!("|--:|---|---|--:|--:|--:|");
    let smallest = Synced::measure(program, SMALLEST, runs)?;
    let tenth = Synced::measure(program, files / 10, runs)?;
    let full = Synced::measure(program, files, runs)?;
    println!("\n| CPU time at {files} files | Against | Ratio |\n|---|---|--:|");
    for (what, against, ratio) in [
        ("First sync, for each item", "a tenth as many", full.per_item / tenth.per_item),
        ("No change", "1,000 files", full.no_change / smallest.no_change),
        ("`connector status`", "a store with no items", full.status / full.empty_status),
        ("`access --as`", "a tenth as many", full.check / tenth.check),
    ] {
        println!("| {what} | {against} | {ratio:.2} |");
    }
    println!(
        "\n| Files | Re-share | Run by | Requests | Reads honour it after s | Events out by then | All events after s \
         | Other commits | Their median ms | Their longest ms |\n|--:|---|---|--:|--:|--:|--:|--:|--:|--:|"
    );
    tenth.reshares.iter().chain(&full.reshares).for_each(|row| println!("{row}"));
    Ok(())
}

impl Synced {
    fn measure(program: &Path, files: usize, runs: u32) -> anyhow::Result<Costs> {
        let organisation = Organisation { people: files / 10, groups: files / 50, files };
        let graph = Graph::start(Consent::FullControl);
        let site = graph.add_site("/sites/bench", "Bench");
        let library = site.add_library("Documents");
        organisation.fill(&graph.directory(), &library);
        library.share("", [Permission::read(&Organisation::person(0))]);
        let installation = Installation::new(program, &config(&graph, &site.url()))?;
        let row = |title: &str, result: String, Usage { cpu, wall, peak_bytes }: Usage| {
            println!("| {files} | `{title}` | {result} | {cpu:.3} | {wall:.3} | {:.0} |", peak_bytes as f64 / 1e6);
            cpu
        };

        // A token makes a store, with nothing else in it.
        installation.output(&["token", "create"])?;
        let status = ["connector", "status", "--json"];
        let empty_status = installation.best_of(runs * BRIEF, &status)?.0.cpu;
        let Organisation { people, groups, .. } = organisation;
        let (usage, _) = installation.time(&["connector", "run", "entra"])?;
        row("connector run entra", format!("{people} people, {groups} groups"), usage);

        let (run, directory_bytes) =
            (["connector", "run", "sharepoint", "--json"], disk_bytes(&installation.path(DATA))? as usize);
        let (usage, printed) = installation.time(&run)?;
        ensure!(stat(&printed, "ingested") == Some(files), "the first sync is not whole: {printed}");
        let content: usize = (0..files).map(|file| file.to_string().len()).sum();
        let each = (disk_bytes(&installation.path(DATA))? as usize - directory_bytes - content) / files;
        let result = format!("{:.0} µs and {each} bytes of store an item", usage.cpu * 1e6 / files as f64);
        let per_item = row("connector run sharepoint", result, usage) / files as f64;

        let (usage, printed) = installation.best_of(runs * BRIEF, &run)?;
        ensure!(["ingested", "updated", "deleted"].map(|name| stat(&printed, name)) == [Some(0); 3], "{printed}");
        let no_change = row("connector run sharepoint", "no change".into(), usage);
        let (usage, printed) = installation.best_of(runs * BRIEF, &status)?;
        ensure!(printed.contains(&format!("\"documents\":{files},")), "the status has another count: {printed}");
        let status = row("connector status", format!("{empty_status:.3} s with no items"), usage);

        let synced = Synced { organisation, library, installation, graph };
        let (person, who) = (people - 1, Organisation::person(people - 1).email);
        let readable: BTreeSet<_> = organisation.readable_by(person).map(|file| synced.id(file)).collect();
        let asked = synced.sample();
        let admitted = &asked & &readable;
        let reshares = block_on(synced.reshare(&who, &admitted))?;
        let (usage, printed) = synced.installation.best_of(runs, &["records", "--json", "--as", &who])?;
        ensure!(ids(&printed)? == readable, "`records --as` does not list what {who} may read");
        row("records --as", format!("{} records", readable.len()), usage);

        let check = Vec::from_iter(["access", "--json", "--as", &who].into_iter().chain(asked.iter().map(|id| &**id)));
        let (usage, printed) = synced.installation.best_of(runs * BRIEF, &check)?;
        ensure!(ids(&printed)? == admitted, "`access` does not pick what {who} may read");
        let check = row("access --as", format!("{} of {} ids", admitted.len(), asked.len()), usage);
        Ok(Costs { per_item, no_change, empty_status, status, check, reshares })
    }

    fn id(&self, file: usize) -> String {
        record_id("sharepoint", &self.library.external_id(&Organisation::path(file)))
    }

    /// Ids that are spread evenly over the library.
    fn sample(&self) -> BTreeSet<String> {
        (0..CHECKED_IDS).map(|number| self.id(number * self.organisation.files / CHECKED_IDS)).collect()
    }

    /// Gives the top folder to another person, and then each folder to its groups, by which `who` reads `admitted`.
    async fn reshare(&self, who: &str, admitted: &BTreeSet<String>) -> anyhow::Result<[String; 2]> {
        let (server, heir) = (&self.installation.serve()?, Organisation::person(1));
        self.library.share("", [Permission::read(&heir)]);
        let (mut run, mut child) = (self.installation.command(&["connector", "run", "sharepoint"]), None);
        let start = async || {
            child = Some(run.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
            Ok(())
        };
        let top = self.watch(server, "The top folder | Another process", (&heir.email, &self.sample()), start).await?;
        ensure!(child.context("no run")?.wait()?.success(), "the run failed");
        let former = json!({"as": Organisation::person(0).email, "ids": self.sample()});
        ensure!(answer(server.post("/v1/access/check", &former)).await?["items"] == json!([]), "a former reader reads");

        self.organisation.share(&self.library);
        let start = async || answer(server.post("/v1/connections/sharepoint.bench/runs", &json!({}))).await.map(drop);
        Ok([top, self.watch(server, "Each folder of 100 | `serve`", (who, admitted), start).await?])
    }

    /// Follows the run that `start` begins, until `who` reads just `admitted` of the sample, and each file has had
    /// its event. Returns a row of the table.
    async fn watch(
        &self,
        server: &Server,
        title: &str,
        (who, admitted): (&str, &BTreeSet<String>),
        start: impl AsyncFnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<String> {
        let check = json!({"as": who, "ids": self.sample()});
        let last_run = |status: &Value| status["connections"][1]["lastRun"].clone();
        let before = answer(server.get("/v1/status")).await?;
        let (began, is_over, commits) = (Instant::now(), Cell::new(false), Cell::new(0));
        self.graph.wire.take_log();
        start().await?;
        let follow = async {
            let mut honoured = None;
            loop {
                let is_honoured = honoured.is_some()
                    || answer(server.post("/v1/access/check", &check)).await?["items"] == json!(admitted);
                let status = answer(server.get("/v1/status")).await?;
                let changes = status["seq"].as_u64().zip(before["seq"].as_u64()).map(|(now, before)| now - before);
                let events = changes.context("no seq")?.saturating_sub(commits.get());
                honoured = honoured.or(is_honoured.then(|| (began.elapsed(), events)));
                if last_run(&status) != last_run(&before) && honoured.is_some() {
                    is_over.set(true);
                    ensure!(events + 2 >= self.organisation.files as u64, "the run made only {events} events");
                    return honoured.context("reads do not honour the re-share");
                }
                ensure!(began.elapsed() < Duration::from_mins(20), "reads do not honour the re-share");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let commit = async {
            let mut waits = Vec::new();
            while !is_over.get() {
                let (name, sent) = (format!("{who}-{}.txt", waits.len()), Instant::now());
                answer(server.post("/v1/ingest", &json!({"format": "text", "name": name, "content": name}))).await?;
                waits.push(sent.elapsed());
                commits.set(commits.get() + 1);
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            anyhow::Ok(waits)
        };
        let ((honoured, events), mut waits) = tokio::try_join!(follow, commit)?;
        waits.sort_unstable();
        let [median, longest] = [waits.len() / 2, waits.len() - 1].map(|place| waits[place].as_millis());
        let (honoured, all, commits) = (honoured.as_secs_f64(), began.elapsed().as_secs_f64(), waits.len());
        let requests = self.graph.wire.take_log().len();
        let figures = format!("{requests} | {honoured:.2} | {events} | {all:.1} | {commits} | {median} | {longest}");
        Ok(format!("| {} | {title} | {figures} |", self.organisation.files))
    }
}

fn ids(printed: &str) -> anyhow::Result<BTreeSet<String>> {
    let id = |line| Ok(serde_json::from_str::<Value>(line)?["id"].as_str().context("a line with no id")?.to_owned());
    printed.lines().map(id).collect()
}

/// Neither is enabled, so `serve` runs only what it is told to.
fn config(graph: &Graph, site: &str) -> String {
    format!(
        "[connectors.entra.bench]\nenabled = false\nscope = [\"users\", \"groups\"]\ndirectory = true\n{}\n\
         [connectors.sharepoint.bench]\nenabled = false\nscope = [\"{site}\"]\n\
         settings.permissions = \"hierarchical\"\n{}",
        graph.directory_lines(&graph::secret_proof()),
        graph.connection_lines()
    )
}
