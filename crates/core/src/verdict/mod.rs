//! How long a table's snapshots last, whether that is enough, and what to change if it is not.
//!
//! This is for people. No refresh waits for it or is hurried by it.

mod advice;
mod assumed;
mod cadence;
mod evidence;
mod fallback_branch;
mod outlook;
mod report;
#[cfg(test)]
mod tests;
mod timeline;

pub use advice::too_short_for;
pub use assumed::*;
pub use fallback_branch::FallbackBranch;
pub use outlook::Outlook;
pub use report::{describe, max_query_in_words};
pub use timeline::Timeline;
