//! Turns source paths into names that every common file system accepts and keeps apart.

use std::borrow::Cow;

use icu_normalizer::DecomposingNormalizerBorrowed;

/// Leaves room for a suffix within the usual limit of 255 bytes.
const MAX_NAME_BYTES: usize = 200;
const MAX_EXTENSION_BYTES: usize = 16;
/// With a name and the export's own folder, a path stays within macOS's 1,024 bytes.
const MAX_FOLDER_BYTES: usize = 512;

/// Where a record's file goes if nothing else is there: its connection's folder, then its path at the source.
pub fn wanted_path(connection: &str, container_path: &str) -> String {
    let (folders, name) = container_path.rsplit_once('/').unwrap_or(("", container_path));
    let mut path = safe_name(connection).into_owned();
    for folder in folders.split('/').filter(|folder| !folder.is_empty()).map(safe_name) {
        if path.len() + folder.len() >= MAX_FOLDER_BYTES {
            break;
        }
        path.extend(["/", &folder]);
    }
    path + "/" + &safe_name(name)
}

/// `path`, with `tag` in brackets before its extension.
pub fn tagged(path: &str, tag: &str) -> String {
    let (stem, extension) = split_extension(path);
    format!("{stem} ({tag}){extension}")
}

/// Equal for any two paths that some file system takes for the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PathKey([u8; 16]);

impl PathKey {
    pub fn of(path: &str) -> PathKey {
        let folded = if path.is_ascii() {
            path.to_ascii_lowercase()
        } else {
            // The round trip through capitals joins `ß` with `ss`, and the two small sigmas.
            let nfd = DecomposingNormalizerBorrowed::new_nfd();
            let lower = nfd
                .normalize(path)
                .to_lowercase()
                .to_uppercase()
                .chars()
                .flat_map(char::to_lowercase)
                .collect::<String>();
            nfd.normalize(&lower).into_owned()
        };
        let mut key = [0; 16];
        key.copy_from_slice(&blake3::hash(folded.as_bytes()).as_bytes()[..16]);
        PathKey(key)
    }
}

/// Whether a path that was read back from the folder stays inside it.
pub fn is_contained(path: &str) -> bool {
    path.split('/').all(|name| !matches!(name, "" | "." | "..") && !name.contains(is_forbidden))
}

/// The folders around `path`, innermost first.
pub fn parents(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[..at])
}

fn safe_name(name: &str) -> Cow<'_, str> {
    let is_whole = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.ends_with(['.', ' ']);
    if is_whole && !name.contains(is_forbidden) && !is_reserved(name) {
        return name.into();
    }
    let name = name.replace(is_forbidden, "_");
    let (stem, extension) = split_extension(&name);
    let name = format!("{}{extension}", &stem[..stem.floor_char_boundary(MAX_NAME_BYTES - extension.len())]);
    // Windows drops trailing dots and spaces. Replacing them also disarms `.` and `..`.
    let kept = name.trim_end_matches(['.', ' ']);
    let name = format!("{kept}{}", "_".repeat(name.len() - kept.len()));
    if name.is_empty() || is_reserved(&name) { format!("_{name}").into() } else { name.into() }
}

/// What Windows refuses, what macOS ignores, and what makes a name read as another.
fn is_forbidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '/' | '\\' | ':' | '*' | '?' | '"' | '<' | '>' | '|')
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}')
}

/// Windows's devices, and `.git`, whose files would make `git status` in that folder run a stranger's commands.
fn is_reserved(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_lowercase();
    let port = stem.strip_prefix("com").or(stem.strip_prefix("lpt"));
    name.eq_ignore_ascii_case(".git")
        || matches!(stem.as_str(), "con" | "prn" | "aux" | "nul" | "conin$" | "conout$")
        || port.is_some_and(|number| number.chars().count() == 1 && number.starts_with(char::is_numeric))
}

fn split_extension(path: &str) -> (&str, &str) {
    match path.rfind(['.', '/']).map(|at| path.split_at(at)) {
        Some((stem, extension))
            if extension.starts_with('.')
                && extension.len() <= MAX_EXTENSION_BYTES
                && !stem.is_empty()
                && !stem.ends_with('/') =>
        {
            (stem, extension)
        }
        _ => (path, ""),
    }
}
