//! What thousands of holds cost in a large portal.

use sandbox::Database;

use crate::{
    fleet::Fleet,
    measure::{heading, medians, run},
};

pub fn time() {
    let fleet = Fleet::new(Database::Postgres, 50_000);
    let world = &fleet.world;
    let holds = fleet.instances.iter().step_by(10).map(|it| format!("  - {{instance: {}, reason: audit}}\n", it.id()));
    let config = world.write("holds.yaml", format!("holds:\n{}", holds.collect::<String>()));

    heading("5,000 holds over 50,000 rows", &["Work", "With them", "With none", "Ratio"]);
    // With one organization, the API server's list no longer hides the cost of the holds.
    for (work, selectors) in [("`--diff`", &[][..]), ("`--diff` of one organization", &["--organization", "org-7"])] {
        let diff = |more: &[&str]| run(world.command(&[&["--diff"], selectors, more].concat()), 0);
        let [with, without] = medians(3, || [diff(&["--config", &config]), diff(&[])]);
        println!("| {work} | {with:.2} s | {without:.2} s | {:.2}x |", with / without);
    }
}
