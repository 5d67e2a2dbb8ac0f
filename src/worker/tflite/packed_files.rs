//! The ZIP archive at the end of a model, in which its metadata keeps labels and vocabularies.

use std::io::{Cursor, Seek, SeekFrom};

use anyhow::Result;
use zip::{ZipArchive, ZipWriter};

pub const ATTRIBUTE: &str = "passwalk.packed_files";

/// The files as an archive of their own, if the model has any.
pub fn read(model: &[u8]) -> Result<Option<Vec<u8>>> {
    const END_RECORD: usize = 22;
    // The record's last field is the length of a comment, which reaches to the end of the file.
    let ends_archive = |comment: usize| {
        let start = model.len().checked_sub(comment + END_RECORD);
        let record = start.map_or(&[][..], |start| &model[start..][..END_RECORD]);
        record.starts_with(b"PK\x05\x06") && record.ends_with(&(comment as u16).to_le_bytes())
    };
    (0..=usize::from(u16::MAX)).any(ends_archive).then(|| append(Vec::new(), model)).transpose()
}

/// Offsets in an archive count from the start of the whole file, so each entry is written again.
pub fn append(model: Vec<u8>, archive: &[u8]) -> Result<Vec<u8>> {
    let mut archive = ZipArchive::new(Cursor::new(archive))?;
    let mut file = Cursor::new(model);
    file.seek(SeekFrom::End(0))?;
    let mut writer = ZipWriter::new(file);
    for index in 0..archive.len() {
        writer.raw_copy_file(archive.by_index_raw(index)?)?;
    }
    Ok(writer.finish()?.into_inner())
}
