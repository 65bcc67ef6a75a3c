//! Checks that the sandbox does what the product's tests rely on.

mod controller;
mod network;
mod servers;
mod world;

/// `sh` stands in for the product.
fn world() -> sandbox::World {
    sandbox::World::new("/bin/sh")
}
