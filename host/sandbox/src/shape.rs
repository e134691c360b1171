//! Decides from a file's imports and exports whether it can be a connector, before any of it is compiled.

use wasmparser::{Parser, Payload};

use crate::{
    LoadError, MAX_COMPONENT_BYTES,
    error::explain,
    log::printable,
    v0_1::{PACKAGE, VERSION},
};

const WASI_PACKAGES: [&str; 6] =
    ["wasi:cli", "wasi:clocks", "wasi:filesystem", "wasi:io", "wasi:random", "wasi:sockets"];

/// More names than this help nobody in a message.
const NAMES_SHOWN: usize = 8;

/// Whether a file could be a connector. This reads only its outline, and so is cheap.
pub fn check(bytes: &[u8]) -> Result<(), LoadError> {
    if Parser::is_core_wasm(bytes) {
        return Err(LoadError::CoreModule);
    }
    if !Parser::is_component(bytes) {
        return Err(LoadError::NotAComponent);
    }
    if bytes.len() > MAX_COMPONENT_BYTES {
        return Err(LoadError::TooLarge(bytes.len()));
    }
    let Shape { imports, exports } = Shape::read(bytes).map_err(|error| LoadError::Invalid(explain(error)))?;

    let mut ours = exports.iter().chain(&imports).filter(|name| name.package == PACKAGE);
    if let Some(name) = ours.find(|name| !name.is_in_series(VERSION)) {
        return Err(LoadError::UnknownVersion(printable(name.version.unwrap_or("(none)"))));
    }
    let foreign: Vec<_> =
        imports.iter().filter(|name| !name.is_offered()).take(NAMES_SHOWN).map(|name| printable(name.whole)).collect();
    if !foreign.is_empty() {
        return Err(LoadError::ForeignImports(foreign));
    }
    if !exports.iter().any(|name| name.package == PACKAGE && name.interface == "source") {
        return Err(LoadError::MissingExport(format!("{PACKAGE}/source")));
    }
    Ok(())
}

/// Refuses a format guest that imports any way to a network, even one that would lead nowhere.
pub(crate) fn check_format(bytes: &[u8]) -> Result<(), LoadError> {
    let Shape { imports, .. } = Shape::read(bytes).map_err(|error| LoadError::Invalid(explain(error)))?;
    // A name with no package is one of the world's own types.
    let is_allowed = |name: &Name| {
        !name.package.contains(':') || (WASI_PACKAGES.contains(&name.package) && name.package != "wasi:sockets")
    };
    match imports.iter().find(|name| !is_allowed(name)) {
        Some(name) => Err(LoadError::NotAFormat(format!("it imports `{}`", printable(name.whole)))),
        None => Ok(()),
    }
}

#[derive(Default)]
struct Shape<'a> {
    imports: Vec<Name<'a>>,
    exports: Vec<Name<'a>>,
}

impl Shape<'_> {
    fn read(bytes: &[u8]) -> wasmparser::Result<Shape<'_>> {
        let mut shape = Shape::default();
        // What nested modules and components import is the outer component's own business.
        let mut depth = 0;
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::ComponentImportSection(section) if depth == 1 => {
                    for import in section {
                        shape.imports.push(Name::parse(import?.name.name));
                    }
                }
                Payload::ComponentExportSection(section) if depth == 1 => {
                    for export in section {
                        shape.exports.push(Name::parse(export?.name.name));
                    }
                }
                _ => {}
            }
        }
        Ok(shape)
    }
}

/// `package/interface@version`.
struct Name<'a> {
    whole: &'a str,
    package: &'a str,
    interface: &'a str,
    version: Option<&'a str>,
}

impl Name<'_> {
    fn parse(whole: &str) -> Name<'_> {
        let (path, version) = whole.split_once('@').map_or((whole, None), |(path, version)| (path, Some(version)));
        let (package, interface) = path.split_once('/').unwrap_or((path, ""));
        Name { whole, package, interface, version }
    }

    /// Versions that differ only in their last number link to each other.
    fn is_in_series(&self, known: &str) -> bool {
        let series = |version| str::rsplit_once(version, '.').map(|(series, _)| series);
        self.version.and_then(series) == series(known)
    }

    fn is_offered(&self) -> bool {
        match self.package {
            PACKAGE => ["types", "http", "sink"].contains(&self.interface),
            package => WASI_PACKAGES.contains(&package) && self.is_in_series("0.2.0"),
        }
    }
}
