-- Adds `failing`, and the notes that keep a repeated start from storing a purged run again.

ALTER TABLE $schema.runs ADD failing boolean, ADD stamp float8;
CREATE INDEX runs_failing ON $schema.runs (started_at, n) WHERE failing;

CREATE TABLE $schema.purged (
    stamp float8,
    started_at float8 NOT NULL,
    id text COLLATE "C",
    PRIMARY KEY (id, stamp)
);
CREATE INDEX purged_started ON $schema.purged (started_at);

-- Whoever may use the runs may use the new table, so workers need no new grant.
DO $$
DECLARE
    one record;
BEGIN
    FOR one IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS who
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = '$schema.runs'::regclass
    LOOP
        EXECUTE format('GRANT %s ON $schema.purged TO %s', one.privilege_type, one.who);
    END LOOP;
END $$;

-- An older axil that is still running would replay journals by the wrong rules. So each function
-- that loads or changes a run takes a new name, and that axil stops as it would in an outage.
ALTER FUNCTION $schema.load RENAME TO load_runs;
ALTER FUNCTION $schema.append RENAME TO append_record;
ALTER FUNCTION $schema.renew RENAME TO renew_leases;
DROP FUNCTION $schema.create_run, $schema.move, $schema.write, $schema.claim, $schema.purge;

CREATE FUNCTION $schema.add_run(
    run_id text, data bytea, state text, worker text, lease float8, name text, digest uuid,
    at float8, start_stamp float8
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan $patience AS $$
DECLARE
    number bigint := nextval('$schema.run_numbers');
BEGIN
    $durably;
    INSERT INTO $schema.runs (id, version, n, saga, graph, started_at, stamp, status, owner, due)
    VALUES (run_id, 1, number, name, digest, at, start_stamp, state, worker, $schema.clock() + lease)
    ON CONFLICT (id) DO NOTHING;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    -- The insert may have waited for a purge, whose note only a later statement can see.
    INSERT INTO $schema.journal (run, version, id, record) SELECT number, 1, run_id, data
    WHERE NOT EXISTS (SELECT FROM $schema.purged WHERE id = run_id AND stamp = start_stamp);
    IF NOT FOUND THEN
        DELETE FROM $schema.runs WHERE id = run_id;
        RETURN false;
    END IF;
    INSERT INTO $schema.moves VALUES (1, name, NULL, state);
    RETURN true;
END $$;

CREATE FUNCTION $schema.move_run(
    run_id text, expected int, data bytea, state text, worker text, lease float8
) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan $patience AS $$
DECLARE
    moment float8 := $schema.clock();
    number bigint;
    name text;
    before text;
BEGIN
    $durably;
    UPDATE $schema.runs SET version = expected + 1, was = status, status = state, owner = worker,
        due = moment + lease, blocked = NULL, avoid = NULL, unconfirmed = NULL, failing = NULL,
        ended_at = CASE WHEN state IN ('completed', 'compensated') THEN moment END
    WHERE id = run_id AND version = expected RETURNING n, saga, was INTO number, name, before;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    INSERT INTO $schema.journal (run, version, id, record)
    VALUES (number, expected + 1, run_id, data);
    INSERT INTO $schema.moves VALUES (1, name, before, state);
    IF random() < 1 / 256.0 THEN
        PERFORM $schema.add_up();
    END IF;
    RETURN true;
END $$;

CREATE FUNCTION $schema.delete_runs(gone text[]) RETURNS void LANGUAGE plpgsql $plans AS $$
DECLARE
    one record;
BEGIN
    FOR one IN DELETE FROM $schema.runs WHERE id = ANY (gone) RETURNING n, saga, status LOOP
        DELETE FROM $schema.journal WHERE run = one.n;
        INSERT INTO $schema.moves VALUES (1, one.saga, one.status, NULL);
    END LOOP;
END $$;

-- `writes` is a JSON array, whose records are slices of `data`. Returns the ids of the refused.
CREATE FUNCTION $schema.write_runs(
    writes jsonb, data bytea, keyed boolean, announce boolean, token text
) RETURNS text[] LANGUAGE plpgsql $plans $patience AS $$
DECLARE
    moment float8;
    refused text[];
    missing text[];
    added text[];
    one record;
BEGIN
    $durably;
    IF keyed THEN
        -- As writes that no run can match, these are locked in their turn and left as they are.
        writes := writes || (
            SELECT coalesce(jsonb_agg(jsonb_build_object('id', id, 'version', -1)), '[]')
            FROM unnest((
                SELECT $schema.lock_lines(array_agg(key) FILTER (WHERE key IS NOT NULL), array_agg(id))
                FROM jsonb_to_recordset(writes) AS (id text, key uuid)
            )) AS id
        );
    END IF;
    moment := $schema.clock();
    -- An upsert takes new and existing runs in one order, and leaves the planner no choice.
    WITH given AS (
        SELECT *, CASE WHEN version = 0 AND saga IS NOT NULL THEN nextval('$schema.run_numbers') END AS n
        FROM jsonb_to_recordset(writes) AS (
            id text COLLATE "C", version int, start int, size int,
            status text, owner text, lease float8, due float8, blocked text, avoid text, base int,
            unconfirmed boolean, failing boolean,
            saga text, graph uuid, at float8, root text, stamp float8
        )
    ), stored AS (
        INSERT INTO $schema.runs AS r (
            id, version, n, saga, graph, started_at, root, stamp,
            status, owner, due, blocked, avoid, base, unconfirmed, failing, ended_at
        )
        SELECT id, version + 1, n, saga, graph, at, root, stamp,
            status, owner, coalesce(moment + lease, due), blocked, avoid, base, unconfirmed, failing,
            CASE WHEN status IN ('completed', 'compensated') THEN moment END
        FROM given ORDER BY id
        ON CONFLICT (id) DO UPDATE SET
            version = excluded.version,
            was = r.status,
            status = coalesce(excluded.status, r.status),
            base = coalesce(excluded.base, r.base),
            owner = CASE WHEN excluded.status IS NULL THEN r.owner ELSE excluded.owner END,
            -- A place with an owner and no time keeps the lease that the run has.
            due = CASE WHEN excluded.status IS NULL OR (excluded.owner = r.owner AND excluded.due IS NULL)
                THEN r.due ELSE excluded.due END,
            blocked = CASE WHEN excluded.status IS NULL THEN r.blocked ELSE excluded.blocked END,
            avoid = CASE WHEN excluded.status IS NULL THEN r.avoid ELSE excluded.avoid END,
            unconfirmed = CASE WHEN excluded.status IS NULL THEN r.unconfirmed ELSE excluded.unconfirmed END,
            failing = CASE WHEN excluded.status IS NULL THEN r.failing ELSE excluded.failing END,
            ended_at = CASE WHEN excluded.status IS NULL THEN r.ended_at ELSE excluded.ended_at END
        WHERE r.version = excluded.version - 1
        RETURNING r.id, r.n, r.saga, r.was, r.status
    ), outcome AS (
        -- A full join is never a nested loop.
        SELECT given.id, given.version, given.start, given.size, stored.n,
            stored.id IS NOT NULL AS touched
        FROM given FULL JOIN stored ON stored.id = given.id
    ), recorded AS (
        INSERT INTO $schema.journal (run, version, id, record)
        SELECT n, version + 1, id, substr(data, start, size) FROM outcome
        WHERE n IS NOT NULL AND size IS NOT NULL
    ), moved AS (
        INSERT INTO $schema.moves
        SELECT 1, saga, was, status FROM stored WHERE n IS NOT NULL AND was IS DISTINCT FROM status
    )
    SELECT array_agg(id) FILTER (WHERE n IS NULL), array_agg(id) FILTER (WHERE n IS NULL AND touched),
        array_agg(id) FILTER (WHERE n IS NOT NULL AND version = 0)
    INTO refused, missing, added FROM outcome WHERE version >= 0;
    IF missing IS NOT NULL THEN  -- The upsert has made a row for a run that does not exist.
        DELETE FROM $schema.runs WHERE id = ANY (missing);
    END IF;
    IF added IS NOT NULL THEN
        -- The upsert may have waited for a purge, whose notes only a later statement can see.
        FOR one IN
            SELECT p.id, p.stamp FROM unnest(added) AS new (id), LATERAL (
                SELECT id, stamp FROM $schema.purged WHERE id = new.id COLLATE "C" OFFSET 0
            ) AS p
        LOOP
            IF EXISTS (SELECT FROM $schema.runs WHERE id = one.id AND stamp = one.stamp) THEN
                PERFORM $schema.delete_runs(ARRAY[one.id]);
                refused := refused || one.id;
            END IF;
        END LOOP;
    END IF;
    IF keyed THEN
        FOR one IN
            SELECT * FROM jsonb_to_recordset(writes) AS (id text, key uuid, queued boolean)
            WHERE key IS NOT NULL AND id <> ALL (coalesce(refused, '{}'))
        LOOP
            IF $schema.queue(one.id, one.key, one.queued IS TRUE) THEN
                announce := true;
            END IF;
        END LOOP;
    END IF;
    IF announce THEN
        PERFORM pg_notify($name, token);
    END IF;
    IF random() < 1 / 256.0 THEN
        PERFORM $schema.add_up();
    END IF;
    RETURN refused;
END $$;

-- The rows of `load_runs`, and then one with no id and the time when the next run is due.
CREATE FUNCTION $schema.claim_runs(worker text, sagas text[], most int, lease float8) RETURNS TABLE (
    id text, graph text, version int, status text, owner text, due float8, blocked text,
    avoid text, holder text, number int, record bytea
) LANGUAGE plpgsql $plans SET enable_sort = off AS $$
DECLARE
    moment float8 := $schema.clock();
    taken text[];
BEGIN
    $durably;
    taken := ARRAY(
        SELECT ready.id FROM unnest(sagas) AS known (saga), LATERAL (
            SELECT r.id, r.due, r.n FROM $schema.runs AS r
            WHERE r.saga = known.saga COLLATE "C" AND r.due <= moment
                AND (r.avoid IS NULL OR strpos(r.avoid, worker) = 0)
            ORDER BY r.due LIMIT most FOR NO KEY UPDATE SKIP LOCKED
        ) AS ready ORDER BY ready.due, ready.n LIMIT most
    );
    SELECT min(next.due) INTO due FROM unnest(sagas) AS known (saga), LATERAL (
        SELECT r.due FROM $schema.runs AS r
        WHERE r.saga = known.saga COLLATE "C" AND r.due IS NOT NULL AND r.id <> ALL (taken)
            AND (r.avoid IS NULL OR strpos(r.avoid, worker) = 0)
        ORDER BY r.due LIMIT 1
    ) AS next;
    IF due <= moment AND cardinality(taken) < most THEN
        due := moment + 0.02;  -- It is locked, and asking again at once would only spin.
    END IF;
    IF cardinality(taken) > 0 THEN
        UPDATE $schema.runs AS r
        SET owner = worker, due = moment + lease, blocked = NULL, version = r.version + 1
        WHERE r.id = ANY (taken);
        RETURN QUERY SELECT * FROM $schema.load_runs(taken, NULL);
    END IF;
    RETURN NEXT;
END $$;

CREATE FUNCTION $schema.purge_runs(before float8, most int, remembered float8, notes int)
RETURNS text[] LANGUAGE plpgsql $plans AS $$
DECLARE
    top text;
    children text[];
    gone text[] := '{}';
    oldest float8 := $schema.clock() - remembered;
BEGIN
    $durably;
    FOR top IN
        SELECT r.id FROM $schema.runs AS r
        WHERE r.ended_at < before AND r.due IS NULL AND r.owner IS NULL
            AND (r.root IS NULL OR NOT EXISTS (SELECT FROM $schema.runs WHERE id = r.root OFFSET 0))
            AND NOT EXISTS (
                SELECT FROM $schema.runs WHERE root = r.id
                    AND (ended_at < before AND due IS NULL AND owner IS NULL) IS NOT TRUE OFFSET 0
            )
        ORDER BY r.ended_at LIMIT most FOR UPDATE OF r SKIP LOCKED
    LOOP
        children := ARRAY(
            SELECT id FROM $schema.runs WHERE root = top
                AND (ended_at < before AND due IS NULL AND owner IS NULL) IS TRUE
            FOR UPDATE SKIP LOCKED
        );
        IF cardinality(children) = (SELECT count(*) FROM $schema.runs WHERE root = top) THEN
            gone := gone || top || children;
        END IF;
    END LOOP;
    DELETE FROM $schema.purged WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM $schema.purged WHERE started_at < oldest
        LIMIT notes + cardinality(gone) FOR UPDATE SKIP LOCKED
    ));
    INSERT INTO $schema.purged (id, stamp, started_at)
    SELECT id, stamp, started_at FROM $schema.runs
    WHERE id = ANY (gone) AND (stamp IS NOT NULL AND started_at >= oldest) IS TRUE;
    PERFORM $schema.delete_runs(gone);
    IF cardinality(gone) > 0 THEN
        PERFORM $schema.add_up();
    END IF;
    RETURN gone;
END $$;
