//! Builds the format guests. They have a workspace and a target folder of their own, inside the other guests'.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{component, run, wasm_cargo_with};

/// The guests that the binary embeds.
pub const NAMES: [&str; 2] = ["text", "docling"];

pub struct Formats {
    pub workspace: PathBuf,
    target_dir: PathBuf,
}

impl Formats {
    pub fn inside(guests_dir: &Path, target_dir: &Path) -> Formats {
        Formats { workspace: guests_dir.join("formats"), target_dir: target_dir.join("formats") }
    }

    /// Builds one guest, and returns its component. Built together, the guests would share their dependencies'
    /// features, and a change to the light one could compile docling again.
    pub fn build(&self, name: &str) -> Result<PathBuf> {
        let package = format!("tidegate-format-{name}");
        let mut command = self.wasm_cargo("build")?;
        run(command.args(["--release", "--package", &package])).with_context(|| format!("cannot build {package}"))?;
        component(&self.target_dir, &package)
    }

    /// Builds docling for this machine, with the guest's optimisations, and returns the program. It takes minutes.
    pub fn build_native_docling(&self) -> Result<PathBuf> {
        const PACKAGE: &str = "native-docling";
        // Cargo locks a target folder, and every build of the host needs the guests'.
        let target_dir = self.target_dir.join("native");
        run(crate::native_cargo(&self.workspace, &target_dir, "build")?.args(["--release", "--package", PACKAGE]))?;
        Ok(target_dir.canonicalize()?.join("release").join(PACKAGE))
    }

    /// Searching, checksums and inflating all gain from vector instructions.
    pub fn wasm_cargo(&self, subcommand: &str) -> Result<Command> {
        wasm_cargo_with(&self.workspace, &self.target_dir, subcommand, &["-Ctarget-feature=+simd128"])
    }

    /// Unless packages are named, this takes the workspace's default members, which leave docling out.
    pub fn native_cargo(&self, subcommand: &str) -> Result<Command> {
        crate::native_cargo(&self.workspace, &self.target_dir, subcommand)
    }
}
