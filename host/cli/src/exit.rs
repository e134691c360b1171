//! Exit statuses, and which error leads to which.

use std::process::ExitCode;

use tidegate_engine::{
    export::ExportError,
    secrets::{SignInError, VaultError},
};
use tidegate_model::rows::RunStatus;
#[cfg(feature = "search")]
use tidegate_search::Error as SearchError;

use crate::output::stderr::say;

/// From best to worst, so that `max` combines them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done,
    Partial,
    Failed,
    Usage,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        ExitCode::from(match exit {
            Exit::Done => 0,
            Exit::Failed => 1,
            Exit::Usage => 2,
            Exit::Partial => 3,
        })
    }
}

impl From<RunStatus> for Exit {
    fn from(status: RunStatus) -> Exit {
        match status {
            RunStatus::Ok => Exit::Done,
            RunStatus::Partial => Exit::Partial,
            RunStatus::Failed => Exit::Failed,
        }
    }
}

/// Things that the operator must change in the command or the config, one a line.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("; "))]
pub struct Usage(pub Vec<String>);

pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Usage(vec![message.into()]).into()
}

pub fn report(error: &anyhow::Error) -> Exit {
    #[cfg(feature = "search")]
    if let Some(error @ (SearchError::Disabled | SearchError::QueryTooLong)) = error.downcast_ref() {
        return report(&usage(error.to_string()));
    }
    let (lines, is_usage) = if let Some(Usage(lines)) = error.downcast_ref() {
        (lines.clone(), true)
    } else if let Some(error) = error.downcast_ref::<tidegate_engine::Error>() {
        (vec![error.to_string()], error.is_usage())
    } else if let Some(error) = error.downcast_ref::<ExportError>() {
        (vec![error.to_string()], matches!(error, ExportError::NotOurs(_)))
    } else if let Some(error) = error.downcast_ref::<VaultError>() {
        (vec![error.to_string()], !matches!(error, VaultError::Store(_) | VaultError::Busy))
    } else if let Some(error) = error.downcast_ref::<SignInError>() {
        (vec![error.to_string()], !matches!(error, SignInError::Refused(_) | SignInError::Exchange(_)))
    } else {
        (vec![format!("{error:#}")], false)
    };
    lines.iter().for_each(|line| say(format!("error: {line}")));
    if is_usage { Exit::Usage } else { Exit::Failed }
}
