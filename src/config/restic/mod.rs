//! Repositories, and the jobs that work on them.

mod dump_names;
mod flags;
mod job;
mod repository;
mod retention;

pub use dump_names::FILE_NAME_FLAG;
pub(super) use dump_names::tell_apart as tell_dumps_apart;
pub use flags::{Flag, Flags};
pub use job::{Backup, Input as BackupInput, ResticJob, Task, Upkeep};
pub(super) use job::{BackupKeys, CheckKeys, CopyKeys, ForgetKeys, PruneKeys, TargetKeys, UpkeepKeys};
pub use repository::{Location, Repositories, Repository};
pub(super) use repository::{RepositoryMap, read as read_repositories};
pub use retention::Retention;
