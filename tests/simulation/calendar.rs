//! Time, and maintenance windows both as the product reads them and as a wall clock shows them.

use std::{sync::LazyLock, time::Duration};

use fastrand::Rng;
use jiff::{Timestamp, civil::Weekday::*, tz::TimeZone};
use reconcile::rollout::window::{Opening, parse_list};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(24 * 3600);

static ZURICH: LazyLock<TimeZone> = LazyLock::new(|| TimeZone::get("Europe/Zurich").unwrap());

pub struct Window {
    pub text: &'static str,
    pub opening: Opening,
    zone: TimeZone,
    shows: Shows,
}

/// Whether a window is open on this day in this hour. It shares no code with the product.
type Shows = fn(jiff::civil::Weekday, i8) -> bool;

pub static WINDOWS: LazyLock<[Window; 5]> = LazyLock::new(|| {
    let window = |text: &'static str, shows: Shows| Window {
        text,
        opening: Opening::all_of(vec![parse_list(text).unwrap()]),
        zone: TimeZone::get(text.rsplit(' ').next().unwrap()).unwrap(),
        shows,
    };
    [
        window("Sat-Thu 00:00-24:00 Europe/Zurich", |day, _| day != Friday),
        window("Tue,Wed 22:00-04:00 Europe/Zurich", |day, hour| {
            matches!((day, hour), (Tuesday | Wednesday, 22..) | (Wednesday | Thursday, ..4))
        }),
        // The clocks change inside these two.
        window("Sun 01:00-04:00 Europe/Zurich", |day, hour| matches!((day, hour), (Sunday, 1..4))),
        window("Sat,Sun 01:00-05:00 America/New_York", |day, hour| matches!((day, hour), (Saturday | Sunday, 1..5))),
        window("Mon-Fri 06:00 for 3h UTC", |day, hour| !matches!(day, Saturday | Sunday) && (6..9).contains(&hour)),
    ]
});

impl Window {
    pub fn is_open(&self, at: Timestamp) -> bool {
        let clock = self.zone.to_datetime(at);
        (self.shows)(clock.weekday(), clock.hour())
    }
}

/// A moment shortly before the clocks change, in spring or in autumn.
pub fn start(rng: &mut Rng) -> Timestamp {
    let first: Timestamp = ["2027-03-10T00:00:00Z", "2027-10-14T00:00:00Z"][rng.usize(..2)].parse().unwrap();
    first + up_to(rng, DAY * 18)
}

pub fn have_clocks_changed(from: Timestamp, to: Timestamp) -> bool {
    ZURICH.to_offset(from) != ZURICH.to_offset(to)
}

pub fn up_to(rng: &mut Rng, most: Duration) -> Duration {
    Duration::from_millis(rng.u64(1..=most.as_millis() as u64))
}

/// Anything from a moment to a day, with each order of magnitude about as likely.
pub fn a_while(rng: &mut Rng) -> Duration {
    let most = [SECOND * 3, MINUTE, MINUTE * 6, MINUTE * 40, DAY][rng.usize(..5)];
    up_to(rng, most)
}
