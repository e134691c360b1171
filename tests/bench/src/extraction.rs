//! The format guests beside docling with no sandbox, on the same files.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use tidegate_sandbox::Sandbox;
use tidegate_search::extract::Extractor;
use tidegate_sim::documents::{docx, pdf, pptx, xlsx};
use tidegate_wasip2::{
    formats::{Formats, NAMES},
    target_dir_beside,
};

use crate::meter::{PRINT_TO, Usage, measure};

/// Ends each document, so that a reader that stops early is caught.
const LAST_WORD: &str = "finis";

/// From one page to a book: how many files, and how many pages, slides or fifties of rows each has.
const SIZES: [(usize, usize); 3] = [(200, 1), (20, 30), (1, 1000)];

type Write = fn(&[String]) -> Vec<u8>;

const WRITERS: [(&str, Write); 6] = [
    ("pdf", pdf),
    ("docx", |pages| docx(&pages.join("\n"))),
    ("pptx", pptx),
    ("xlsx", |pages| xlsx(&[("Sheet", &rows(pages))])),
    ("csv", |pages| rows(pages).into()),
    ("html", |pages| format!("<!DOCTYPE html><p>{}", pages.join("\n").replace('\n', "</p>\n<p>")).into()),
];

pub fn bench(guests_target: Option<&Path>, runs: u32) -> anyhow::Result<()> {
    let program = env::current_exe()?;
    let target = guests_target.map_or_else(|| target_dir_beside(program.parent().unwrap_or(&program)), Path::to_owned);
    let formats = Formats::inside(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../guests"), &target);
    let (folder, native) = (tempfile::tempdir()?, formats.build_native_docling()?);
    let folder = folder.path();
    for name in NAMES {
        fs::copy(formats.build(name)?, folder.join(name))?;
    }

    let run = |mut command: Command, files: &[String]| -> anyhow::Result<Usage> {
        // A guest has one thread. More would only add to docling's CPU time.
        command.args(files).current_dir(folder).env(PRINT_TO, "printed").env("RAYON_NUM_THREADS", "1");
        let usage = measure(&command)?;
        let read = fs::read_to_string(folder.join("printed"))?.matches(LAST_WORD).count();
        ensure!(read == files.len(), "{:?} read {read} of {} files to the end", command.get_program(), files.len());
        Ok(usage)
    };
    let sandboxed = || {
        let mut command = Command::new(&program);
        command.arg("extract");
        command
    };
    let best = |command: &dyn Fn() -> Command, files: &[String]| {
        let usages = (0..runs).map(|_| run(command(), files)).collect::<anyhow::Result<Vec<_>>>()?;
        usages.into_iter().min_by(|a, b| a.cpu.total_cmp(&b.cpu)).context("there was no run")
    };

    for (name, (extension, write)) in [("text", WRITERS[4]), ("docling", WRITERS[0])] {
        let Usage { cpu, wall, .. } = run(sandboxed(), &files(folder, extension, write, (1, 1))?)?;
        let megabytes = fs::metadata(folder.join(name))?.len() as f64 / 1e6;
        println!("The {name} guest is {megabytes:.1} MB, and compiles once, in {wall:.1} s ({cpu:.1} s of CPU).");
    }
    println!("\n| Format | Files | Pages each | Tidegate CPU s | docling CPU s | Ratio | Tidegate MB | docling MB |");
    println!("|---|---:|---:|---:|---:|---:|---:|---:|");
    for (extension, write) in WRITERS {
        for size @ (count, pages) in SIZES {
            let files = files(folder, extension, write, size)?;
            let (ours, theirs) = (best(&sandboxed, &files)?, best(&|| Command::new(&native), &files)?);
            let (ratio, memory) = (ours.cpu / theirs.cpu, [&ours, &theirs].map(|usage| usage.peak_bytes / 1_000_000));
            println!(
                "| {extension} | {count} | {pages} | {:.2} | {:.2} | {ratio:.1} | {} | {} |",
                ours.cpu, theirs.cpu, memory[0], memory[1]
            );
        }
    }
    Ok(())
}

/// The measured process. It prints each file as Markdown, with the guests and the compile cache in its folder.
pub fn extract(files: &[PathBuf]) -> anyhow::Result<()> {
    // The real binary embeds its guests, and so never touches one that it does not use.
    let needs_docling = files.iter().any(|file| !file.extension().is_some_and(|it| it == "csv" || it == "html"));
    let guests = NAMES.into_iter().filter(|name| needs_docling || *name == "text");
    let guests = guests.map(|name| Ok((name, &*fs::read(name)?.leak()))).collect::<anyhow::Result<Vec<_>>>()?;
    let extractor = Extractor::new(Sandbox::new(Path::new("."))?, guests.leak());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    for file in files {
        let recipe = Extractor::recipe(&file.to_string_lossy(), "")?;
        let extraction = runtime.block_on(extractor.extract(&recipe, fs::read(file)?.into()))??;
        extraction.sections.iter().for_each(|section| println!("{}", section.markdown));
    }
    Ok(())
}

fn files(folder: &Path, extension: &str, write: Write, (count, pages): (usize, usize)) -> anyhow::Result<Vec<String>> {
    let file = |index| {
        let mut pages = Vec::from_iter((0..pages).map(|number| page(index * pages + number)));
        pages.last_mut().context("a file has pages")?.push_str(LAST_WORD);
        let name = format!("{index}.{extension}");
        fs::write(folder.join(&name), write(&pages))?;
        Ok(name)
    };
    (0..count).map(file).collect()
}

/// A heading, and 49 lines of twelve words and numbers.
fn page(seed: usize) -> String {
    const WORDS: [&str; 12] =
        ["pump", "valve", "housing", "the", "of", "pressure", "delivery", "and", "warranty", "seal", "in", "casting"];
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let mut word =
        |at: usize| if at % 4 == 3 { random.u32(..100_000).to_string() } else { WORDS[random.usize(..12)].into() };
    let lines = (0..49).map(|_| format!("Item {}.", Vec::from_iter((1..12).map(&mut word)).join(" ")));
    format!("# Section {seed}\n{}", Vec::from_iter(lines).join("\n"))
}

fn rows(pages: &[String]) -> String {
    let lines = pages.iter().flat_map(|page| page.lines().skip(1));
    Vec::from_iter(lines.map(|line| line.replace(' ', ","))).join("\n")
}
