//! Text files as editors and shells save them.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, Read},
    path::Path,
};

use crate::SetupError;

/// The largest bundles of root certificates are about a quarter of a megabyte.
const MAX_SMALL_FILE_BYTES: u64 = 4 << 20;

/// UTF-8, or the UTF-16 that Windows PowerShell writes, without its byte order mark.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let utf16 = |units: &[u8], read: fn([u8; 2]) -> u16| {
        let units = units.as_chunks().0.iter().copied().map(read);
        char::decode_utf16(units).collect::<Result<String, _>>().ok().map(Cow::Owned)
    };
    match bytes {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, text @ ..] | text => str::from_utf8(text).ok().map(Cow::Borrowed),
    }
}

/// Reads a secret or a PEM file.
pub fn read_small_file(path: &Path) -> Result<String, SetupError> {
    let read = || {
        let mut bytes = Vec::new();
        if File::open(path)?.take(MAX_SMALL_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_SMALL_FILE_BYTES {
            return Err(io::Error::other(
                "it is over 4 MiB; name the file that holds just the secret or the certificates",
            ));
        }
        decode(&bytes).map(Cow::into_owned).ok_or_else(|| io::Error::other("it is not text"))
    };
    read().map_err(|cause| SetupError::Unreadable { path: path.to_owned(), cause })
}
