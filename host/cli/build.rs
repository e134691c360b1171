//! Builds the guest behind each enabled `connector-NAME` feature, and lists them for `src/builtin.rs`. Does the
//! same for the format guests, behind `search`. Also lists the files that `connector new` writes.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tidegate_wasip2::formats::{self, Formats};

fn main() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    let guests = root.join("guests");
    watch(&root.join("wit"));
    watch_workspace(&guests)?;

    let features = env::var("CARGO_CFG_FEATURE")?;
    let names: Vec<&str> = features.split(',').filter_map(|feature| feature.strip_prefix("connector-")).collect();
    let packages: Vec<String> = names.iter().map(|name| format!("tidegate-connector-{name}")).collect();
    let packages: Vec<&str> = packages.iter().map(String::as_str).collect();

    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let profile_dir = out_dir.ancestors().nth(3).context("OUT_DIR is not PROFILE/build/PACKAGE/out")?;
    let target_dir = tidegate_wasip2::target_dir_beside(profile_dir);
    let components = tidegate_wasip2::build(&guests, &target_dir, &packages)?;
    list_components(&out_dir, "builtin", &names, components)?;

    if features.split(',').any(|feature| feature == "search") {
        let formats = Formats::inside(&guests, &target_dir);
        watch_workspace(&formats.workspace)?;
        let components = formats::NAMES.iter().map(|name| formats.build(name)).collect::<Result<_>>()?;
        list_components(&out_dir, "formats", &formats::NAMES, components)?;
    }

    let templates = root.join("host/cli/templates");
    watch(&templates);
    Ok(fs::write(out_dir.join("templates.rs"), format!("&[\n{}]\n", embed(&templates, Path::new(""))?))?)
}

/// Writes `LIST.rs`, a slice of names and bytes.
fn list_components(out_dir: &Path, list: &str, names: &[&str], components: Vec<PathBuf>) -> Result<()> {
    let mut entries = String::new();
    for (name, component) in names.iter().zip(components) {
        // The original is shared with other profiles' builds, which may replace it while this one compiles.
        fs::copy(component, out_dir.join(format!("{name}.wasm")))?;
        entries += &format!("    (\"{name}\", include_bytes!(\"{name}.wasm\")),\n");
    }
    Ok(fs::write(out_dir.join(list).with_extension("rs"), format!("&[\n{entries}]\n"))?)
}

/// A `(path, text)` line for each file under `folder` of `templates`. Links are followed.
fn embed(templates: &Path, folder: &Path) -> Result<String> {
    // What building or checking a template in place leaves behind.
    const LEFTOVERS: [&str; 7] =
        ["target", "node_modules", "generated", ".venv", "__pycache__", ".mypy_cache", ".ruff_cache"];
    let mut lines = Vec::new();
    for entry in fs::read_dir(templates.join(folder))? {
        let name = entry?.file_name();
        let (path, file) = (folder.join(&name), templates.join(folder).join(&name));
        if file.is_file() {
            lines.push(format!("    ({path:?}, include_str!({file:?})),\n"));
        } else if !LEFTOVERS.iter().any(|leftover| name == *leftover) {
            lines.push(embed(templates, &path).with_context(|| format!("cannot list {}", file.display()))?);
        }
    }
    lines.sort();
    Ok(lines.concat())
}

fn watch_workspace(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
        let path = entry?.path();
        // Plain cargo, run by hand among the guests, leaves its output in `target`. `formats` is a workspace itself.
        if !path.ends_with("target") && !path.ends_with("formats") {
            watch(&path);
        }
    }
    Ok(())
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
