//! The file that says what a cassette should come to. It is compared as JSON, so its layout does not matter.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::Value;
use tidegate_egress::{JsonFileError, read_json_file};

use super::{Result, TestError, Verdict, diff::diff};

pub struct Golden {
    path: PathBuf,
    stored: Option<Value>,
    update: bool,
}

impl Golden {
    /// With `update`, a file that is no JSON counts as absent, so that a merge conflict in it can be overwritten.
    pub fn open(path: &Path, update: bool) -> Result<Golden> {
        let invalid = |problem| TestError::Input { path: path.to_owned(), problem };
        let parsed = match read_json_file(path) {
            Ok(text) => {
                serde_json::from_str::<Value>(&text).map(Some).map_err(|error| format!("is not JSON ({error})"))
            }
            Err(JsonFileError::Read(error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error @ (JsonFileError::Read(_) | JsonFileError::TooLarge)) => {
                return Err(invalid(format!("the golden file {error}; name another with `--golden`")));
            }
            Err(flaw) => Err(flaw.to_string()),
        };
        let stored = match parsed {
            Ok(Some(stored)) if stored.get("log").is_some() => {
                return Err(invalid("this is a cassette; name another file with `--golden`".into()));
            }
            Ok(stored) => stored,
            Err(_) if update => None,
            Err(problem) => return Err(invalid(format!("the golden file {problem}; `--update` rewrites it"))),
        };
        Ok(Golden { path: path.to_owned(), stored, update })
    }

    /// Compares `found` with the file, or writes it there. A cassette may also have `recorded` the connections of other
    /// connectors, whose parts of the file stand.
    pub fn settle(self, mut found: Value, recorded: &[String]) -> Result<Verdict> {
        for name in recorded {
            if let (None, Some(part)) = (found.get(name), self.stored.as_ref().and_then(|stored| stored.get(name))) {
                found[name] = part.clone();
            }
        }
        let path = self.path.display();
        let details = self.stored.as_ref().map(|stored| diff(stored, &found));
        Ok(match details {
            Some(details) if details.is_empty() => Verdict::passed(format!("the mirror matches {path}")),
            details if self.update => {
                found.sort_all_objects();
                fs::write(&self.path, format!("{found:#}\n"))
                    .map_err(|cause| TestError::Write { path: self.path.clone(), cause })?;
                let written = Verdict::passed(format!("wrote {path}; read it before you commit it"));
                Verdict { details: details.unwrap_or_default(), ..written }
            }
            Some(details) => Verdict::failed(
                format!("the mirror (+) differs from {path} (-); if the mirror is right, run again with `--update`"),
                details,
            ),
            None => Verdict::failed(format!("there is no {path}; `--update` writes it"), Vec::new()),
        })
    }
}
