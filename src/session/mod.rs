//! What the command line, the workbench and the report have in common.

pub mod export;
pub mod generic_form;
pub mod lineage;
