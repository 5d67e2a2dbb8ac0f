//! Leads from a failure to its cause. All of it works on copies, so no result of the timeline changes.

pub mod blockers;
mod candidates;
pub mod compare;
pub mod diverge;
pub mod export_trial;
pub mod following;
pub mod last_build;
pub mod lineage;
pub mod op_history;
pub mod reduce;
mod relatives;
pub mod rewrites;
pub mod search;
pub mod suggest;
pub mod transition;
