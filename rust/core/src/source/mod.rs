//! Where a model's name leads.

pub mod catalog;
