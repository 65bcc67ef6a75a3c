-- Runs on PostgreSQL as it is, and on SQLite without the schema's name. Times are microseconds since
-- 1970, and each body is JSON. `portal` keeps the portals of the default store apart.

CREATE TABLE reconcile.format (version bigint NOT NULL);
INSERT INTO reconcile.format VALUES (0);

-- Each transaction that writes raises the revision first, which makes them take turns.
CREATE TABLE reconcile.portals (portal text PRIMARY KEY, revision bigint NOT NULL);

CREATE TABLE reconcile.rollouts (
    portal text NOT NULL, service text NOT NULL, part text NOT NULL, revision bigint NOT NULL, body text NOT NULL,
    PRIMARY KEY (portal, service, part)
);
CREATE INDEX rollouts_by_revision ON reconcile.rollouts (portal, revision);

CREATE TABLE reconcile.holds (portal text NOT NULL, key text NOT NULL, body text NOT NULL, PRIMARY KEY (portal, key));
CREATE TABLE reconcile.approvals (portal text NOT NULL, key text NOT NULL, body text NOT NULL, PRIMARY KEY (portal, key));
-- For each run that is at work, the time until which it counts as alive.
CREATE TABLE reconcile.leases (portal text NOT NULL, key text NOT NULL, body text NOT NULL, PRIMARY KEY (portal, key));
-- Small things that one run leaves for the next, such as what the team has been told.
CREATE TABLE reconcile.memos (portal text NOT NULL, key text NOT NULL, body text NOT NULL, PRIMARY KEY (portal, key));

-- The last change to each field, with the times of up to three equal ones in a row.
CREATE TABLE reconcile.rewrites (
    portal text NOT NULL, field text NOT NULL, service text NOT NULL, digest text NOT NULL,
    latest bigint NOT NULL, middle bigint, earliest bigint,
    PRIMARY KEY (portal, field)
);
CREATE INDEX rewrites_repeated ON reconcile.rewrites (portal) WHERE earliest IS NOT NULL;

CREATE TABLE reconcile.runs (
    id text PRIMARY KEY, portal text NOT NULL, started bigint NOT NULL, may_have_written bigint NOT NULL,
    header text NOT NULL, footer text
);
CREATE INDEX runs_by_time ON reconcile.runs (portal, started);
CREATE INDEX runs_of_all_portals ON reconcile.runs (started);
CREATE INDEX runs_to_undo ON reconcile.runs (portal, started) WHERE may_have_written = 1;

-- Each change that a run was approved to make.
CREATE TABLE reconcile.entries (
    run text NOT NULL, place bigint NOT NULL, subject text NOT NULL, body text NOT NULL,
    PRIMARY KEY (run, place)
);
CREATE INDEX entries_by_subject ON reconcile.entries (subject, run);

-- What became of it. An entry without a row here was not started.
CREATE TABLE reconcile.endings (run text NOT NULL, place bigint NOT NULL, body text NOT NULL, PRIMARY KEY (run, place));
