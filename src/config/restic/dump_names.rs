//! Keeping dumps apart. Under one name they would be one group to retention, and push each other out.

use std::collections::HashMap;

use super::job::{Backup, Input, ResticJob, Task};
use crate::config::{Action, Job, Pipeline, pipeline_key};

pub const FILE_NAME_FLAG: &str = "--stdin-filename";

/// Where several jobs would save a file named `stdin` to one repository, each gets `PIPELINE.JOB` instead.
pub fn tell_apart(pipelines: &mut [Pipeline]) {
    let mut by_repository: HashMap<String, Vec<(String, &mut ResticJob)>> = HashMap::new();
    for Pipeline { key, jobs, .. } in pipelines {
        for Job { name, action, .. } in jobs {
            if let Action::Restic(job) = action
                && matches!(job.task, Task::Backup(Backup { input: Input::Dump(_), .. }))
                && !job.options.has(&[FILE_NAME_FLAG])
            {
                let file_name = format!("{key}.{}", pipeline_key(name));
                by_repository.entry(job.repository.name.clone()).or_default().push((file_name, job));
            }
        }
    }
    for (file_name, job) in by_repository.into_values().filter(|jobs| jobs.len() > 1).flatten() {
        job.options = job.options.clone().with(FILE_NAME_FLAG, Some(&file_name));
    }
}
