-- Run in the portal's database, then set a password with psql's \password reconcile.
-- The tables are those of the built-in queries. The role needs nothing more for its locks.
CREATE ROLE reconcile LOGIN;
ALTER ROLE reconcile SET default_transaction_read_only = on;
GRANT SELECT ON core_controlplane, core_controlplanecrd, core_service, core_servicedefinition,
                core_serviceinstance, core_organization, core_computeplan, core_computeplanassignment
    TO reconcile;
