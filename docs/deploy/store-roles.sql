-- Run as an administrator in the database that is to hold the state store, then set passwords with
-- psql's \password. The first run that applies a change creates the tables.

-- For cron, and for everyone who applies, holds or rolls back.
CREATE ROLE reconcile_store LOGIN;
CREATE SCHEMA reconcile AUTHORIZATION reconcile_store;

-- For --diff, status, history and the list of holds. The journal holds old values, secrets included. To
-- withhold them, and history with them: REVOKE SELECT ON reconcile.entries, reconcile.endings FROM reconcile_viewer;
CREATE ROLE reconcile_viewer LOGIN;
GRANT USAGE ON SCHEMA reconcile TO reconcile_viewer;
ALTER DEFAULT PRIVILEGES FOR ROLE reconcile_store IN SCHEMA reconcile GRANT SELECT ON TABLES TO reconcile_viewer;
