//! Any kind whose controller needs nothing but a new spec.

use super::Platform;

pub struct Generic;

impl Platform for Generic {}
