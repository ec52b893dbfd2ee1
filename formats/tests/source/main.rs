//! Records in every container, through the public interface. One test program, because each costs a link.

mod common;
mod copies;
mod files;
mod folders;
mod passes;
mod revealed;
mod sink;
mod tars;
mod zips;
