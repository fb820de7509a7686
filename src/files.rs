//! Reading text files and replacing files whole.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

/// The most that crestic reads of a config or of a file that a config names.
pub const MAX_TEXT_BYTES: u64 = 16 << 20;

/// A file's text: UTF-8, or whatever its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    read_text_from(file).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text_from(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        bail!("it is larger than the limit of {} MiB", MAX_TEXT_BYTES >> 20);
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if let Some(at) = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        bail!("line {} is not UTF-8 text; save the file as UTF-8", text[..at].matches('\n').count() + 1);
    }
    Ok(text.into_owned())
}

/// Turns "no such file" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// After a crash at any moment the file holds either its old contents or the new.
pub fn replace_durably(path: &Path, contents: &[u8], mode: u32) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let replace = || -> io::Result<()> {
        let mut file = tempfile::Builder::new().prefix(".crestic-").tempfile_in(folder)?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.write_all(contents)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        sync_folder(folder)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// Makes the names in a folder durable.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// The lower-case hex MD5 of `bytes`. It names things and guards nothing.
pub fn digest(bytes: &[u8]) -> String {
    use md5::{Digest, Md5};
    format!("{:032x}", u128::from_be_bytes(Md5::digest(bytes).into()))
}
