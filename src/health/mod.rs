//! Whether an instance works. Pure: observations in, one verdict out.

pub mod status;
