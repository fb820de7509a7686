//! `crestic start` asks the service for a run by leaving a run id in a file. The request holds only
//! while the asker keeps that file locked, so one that was given up cannot run by surprise later.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use uuid::Uuid;

use super::book::Book;
use super::lock::{self, Lock};
use crate::files::if_present;

pub struct Request {
    lock: Lock,
    pub run_id: Uuid,
}

impl Request {
    pub fn is_taken(&self) -> Result<bool> {
        Ok(self.lock.metadata()?.len() == 0)
    }
}

impl Book<'_> {
    fn request_path(&self) -> PathBuf {
        self.folder.join("request")
    }

    /// Waits until an earlier request has been taken or given up.
    pub fn make_request(&self) -> Result<Request> {
        super::create_private_folder(&self.folder)?;
        let request = Request { lock: Lock::wait(&self.request_path())?, run_id: Uuid::new_v4() };
        let _open = self.open()?;
        request.lock.write_all_at(request.run_id.as_bytes(), 0).context("cannot leave a request for the service")?;
        Ok(request)
    }

    pub fn pending_request(&self) -> Result<Option<Uuid>> {
        let Some(file) = if_present(File::open(self.request_path()))? else { return Ok(None) };
        let mut id = [0; 16];
        Ok((file.read_at(&mut id, 0)? == id.len() && lock::is_held(&file)?).then(|| Uuid::from_bytes(id)))
    }

    /// The caller holds the pipeline's lock, and has given the requested run its seat.
    pub fn take_request(&self) -> Result<()> {
        fs::write(self.request_path(), "").context("cannot take the request")
    }
}
