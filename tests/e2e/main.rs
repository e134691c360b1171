//! Drives the real binary against simulated sources, through its config, commands and JSON.

mod authoring;
mod bad_input;
mod budgets;
mod commands;
mod conformance;
mod connections;
mod credentials;
mod deletes;
mod demo;
mod exchange;
mod filters;
mod formats;
mod google_drive;
mod grants;
mod harness;
mod identity;
mod install;
mod interruption;
mod limits;
mod replay;
mod s3;
mod salesforce;
mod sandbox;
mod serve;
mod sharepoint;
mod slack;
