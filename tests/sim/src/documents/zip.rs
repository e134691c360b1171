//! Zip files, written by hand so that one can lie about its size.

use std::io::Write;

use flate2::{Compression, Crc, write::DeflateEncoder};

struct Entry<'a> {
    name: &'a str,
    deflated: Vec<u8>,
    crc: u32,
    size: u32,
}

pub fn zip(files: &[(impl AsRef<str>, String)]) -> Vec<u8> {
    let entries = files.iter().map(|(name, text)| {
        let (mut encoder, crc) = deflate(text.as_bytes());
        encoder.try_finish().unwrap();
        Entry { name: name.as_ref(), deflated: encoder.get_ref().clone(), crc: crc.sum(), size: crc.amount() }
    });
    archive(entries)
}

/// One file of this many MiB of spaces, a thousand times smaller. It may declare another size, in bytes.
pub fn zip_bomb(name: &str, mebibytes: u32, declared: Option<u32>) -> Vec<u8> {
    const LAST_BLOCK: [u8; 2] = [3, 0];
    let (mut encoder, one) = deflate(&vec![b' '; 1 << 20]);
    encoder.flush().unwrap();
    let mut crc = Crc::new();
    (0..mebibytes).for_each(|_| crc.combine(&one));
    let deflated = [&encoder.get_ref().repeat(mebibytes as usize)[..], &LAST_BLOCK].concat();
    archive([Entry { name, deflated, crc: crc.sum(), size: declared.unwrap_or(mebibytes << 20) }].into_iter())
}

fn deflate(bytes: &[u8]) -> (DeflateEncoder<Vec<u8>>, Crc) {
    let (mut encoder, mut crc) = (DeflateEncoder::new(Vec::new(), Compression::default()), Crc::new());
    encoder.write_all(bytes).unwrap();
    crc.update(bytes);
    (encoder, crc)
}

fn archive<'a>(entries: impl Iterator<Item = Entry<'a>>) -> Vec<u8> {
    /// Version 2.0, no flags, deflated, at midnight on 1 January 2025.
    const HOW: [u8; 10] = [20, 0, 0, 0, 8, 0, 0, 0, 0x21, 0x5a];
    let long = |number: usize| u32::try_from(number).unwrap().to_le_bytes();
    let (mut file, mut directory, mut count) = (Vec::new(), Vec::new(), 0_u16);
    for Entry { name, deflated, crc, size } in entries {
        // The name's length, and no extra field.
        let lengths = long(name.len());
        let common = [&HOW[..], &crc.to_le_bytes(), &long(deflated.len()), &size.to_le_bytes(), &lengths].concat();
        directory.extend([b"PK\x01\x02\x14\0", &common[..], &[0; 10], &long(file.len()), name.as_bytes()].concat());
        file.extend([b"PK\x03\x04", &common[..], name.as_bytes(), &deflated].concat());
        count += 1;
    }
    let (count, place) = (count.to_le_bytes(), [long(directory.len()), long(file.len())].concat());
    [&file[..], &directory, b"PK\x05\x06\0\0\0\0", &count, &count, &place, &[0; 2]].concat()
}
