//! What a year of cron runs in the state store costs each command.

use sandbox::{Database, World};
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

use crate::{
    fleet::Fleet,
    measure::{heading, median_of_each, run},
};

const RUNS: usize = 35_000;
const ROUNDS: usize = 15;

pub fn time() {
    for store in Database::BOTH {
        let [empty, full] = [(); 2].map(|()| Fleet::new(Database::Postgres, 100));
        let [first_of_empty, first_of_full] = [&empty, &full].map(|fleet| first_run(fleet, store));
        copy_run(&full.world, store);

        heading(&format!("A store on {store:?}"), &["Work", "With 35,000 runs", "With one", "Ratio"]);
        let works: [(&[&str], i32); 10] = [
            (&["--diff"], 0),
            (&["--yes", "--no-wait"], 0),
            (&["status"], 0),
            (&["check"], 0),
            (&["hold"], 0),
            (&["history"], 0),
            (&["history", "RUN"], 0),
            (&["history", "--instance", "git-100-0-0"], 0),
            (&["rollback", "--diff", "--allow-downgrade"], 1),
            (&["rollback", "--since", "RUN", "--diff", "--allow-downgrade"], 1),
        ];
        for (arguments, code) in works {
            let time = |fleet: &Fleet, id: &str| {
                let arguments: Vec<_> = arguments.iter().map(|it| if *it == "RUN" { id } else { it }).collect();
                if arguments[0] == "--yes" {
                    fleet.set_live(50, 13);
                }
                run(fleet.world.command(&[&arguments[..], retry(&arguments)].concat()), code)
            };
            let samples: Vec<_> =
                (0..ROUNDS).map(|_| [time(&full, &first_of_full), time(&empty, &first_of_empty)]).collect();
            let [with, without] = median_of_each(&samples);
            println!("| `{}` | {with:.3} s | {without:.3} s | {:.2}x |", arguments.join(" "), with / without);
        }
    }
}

/// Writing the same change again and again would otherwise be refused as a tug of war.
fn retry(arguments: &[&str]) -> &'static [&'static str] {
    if arguments[0] == "--yes" { &["--retry-failed"] } else { &[] }
}

fn first_run(fleet: &Fleet, store: Database) -> String {
    if store == Database::Postgres {
        fleet.world.share_store();
    }
    fleet.set_live(50, 13);
    fleet.world.run_json(&["--yes", "--no-wait"]).assert_code(0).json()["run"].as_str().unwrap().to_owned()
}

/// Repeats the store's only run for every quarter of an hour before it.
fn copy_run(world: &World, store: Database) {
    let numbers =
        format!("WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {RUNS})");
    let id = "'20260101-000000-' || CAST(100000 + n AS text)";
    let sql = format!(
        "{numbers} INSERT INTO reconcile.runs (id, portal, started, may_have_written, header, footer)
           SELECT {id}, portal, started - CAST(n AS bigint) * 900000000, may_have_written, replace(header, id, {id}), footer
           FROM reconcile.runs, numbers;
         {numbers} INSERT INTO reconcile.entries SELECT {id}, place, subject, body FROM reconcile.entries, numbers;
         {numbers} INSERT INTO reconcile.endings SELECT {id}, place, body FROM reconcile.endings, numbers;"
    );
    if store == Database::Postgres {
        // Autovacuum would have done that within the year.
        world.store_sql(&format!("{sql} ANALYZE"));
        return;
    }
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let url = format!("sqlite:{}", world.state_dir().join("state.db").display());
        let mut file = SqliteConnection::connect(&url).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(sql.replace("reconcile.", ""))).execute(&mut file).await.unwrap();
    });
}
