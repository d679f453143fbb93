SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA axil;
CREATE FUNCTION axil.add_run(run_id text, data bytea, state text, worker text, lease double precision, name text, digest uuid, at double precision, start_stamp double precision) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET lock_timeout TO '10s'
    AS $$
DECLARE
    number bigint := nextval('"axil".run_numbers');
BEGIN
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    INSERT INTO "axil".runs (id, version, n, saga, graph, started_at, stamp, status, owner, due)
    VALUES (run_id, 1, number, name, digest, at, start_stamp, state, worker, "axil".clock() + lease)
    ON CONFLICT (id) DO NOTHING;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    -- The insert may have waited for a purge, whose note only a later statement can see.
    INSERT INTO "axil".journal (run, version, id, record) SELECT number, 1, run_id, data
    WHERE NOT EXISTS (SELECT FROM "axil".purged WHERE id = run_id AND stamp = start_stamp);
    IF NOT FOUND THEN
        DELETE FROM "axil".runs WHERE id = run_id;
        RETURN false;
    END IF;
    INSERT INTO "axil".moves VALUES (1, name, NULL, state);
    RETURN true;
END $$;
CREATE FUNCTION axil.add_up() RETURNS void
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
BEGIN
    IF pg_try_advisory_xact_lock(hashtext('axil moves'), hashtext('axil')) THEN
        WITH parts AS (DELETE FROM "axil".moves RETURNING *)
        INSERT INTO "axil".moves
        SELECT sum(runs), saga, was, status FROM parts GROUP BY saga, was, status;
    END IF;
END $$;
CREATE FUNCTION axil.append_record(run_id text, expected integer, data bytea) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET lock_timeout TO '10s'
    AS $$
DECLARE
    number bigint;
BEGIN
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    UPDATE "axil".runs SET version = expected + 1 WHERE id = run_id AND version = expected
    RETURNING n INTO number;
    IF FOUND THEN
        INSERT INTO "axil".journal (run, version, id, record)
        VALUES (number, expected + 1, run_id, data);
    END IF;
    RETURN FOUND;
END $$;
CREATE FUNCTION axil.claim_runs(worker text, sagas text[], most integer, lease double precision) RETURNS TABLE(id text, graph text, version integer, status text, owner text, due double precision, blocked text, avoid text, holder text, number integer, record bytea)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_sort TO 'off'
    AS $$
DECLARE
    moment float8 := "axil".clock();
    taken text[];
BEGIN
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    taken := ARRAY(
        SELECT ready.id FROM unnest(sagas) AS known (saga), LATERAL (
            SELECT r.id, r.due, r.n FROM "axil".runs AS r
            WHERE r.saga = known.saga COLLATE "C" AND r.due <= moment
                AND (r.avoid IS NULL OR strpos(r.avoid, worker) = 0)
            ORDER BY r.due LIMIT most FOR NO KEY UPDATE SKIP LOCKED
        ) AS ready ORDER BY ready.due, ready.n LIMIT most
    );
    SELECT min(next.due) INTO due FROM unnest(sagas) AS known (saga), LATERAL (
        SELECT r.due FROM "axil".runs AS r
        WHERE r.saga = known.saga COLLATE "C" AND r.due IS NOT NULL AND r.id <> ALL (taken)
            AND (r.avoid IS NULL OR strpos(r.avoid, worker) = 0)
        ORDER BY r.due LIMIT 1
    ) AS next;
    IF due <= moment AND cardinality(taken) < most THEN
        due := moment + 0.02;  -- It is locked, and asking again at once would only spin.
    END IF;
    IF cardinality(taken) > 0 THEN
        UPDATE "axil".runs AS r
        SET owner = worker, due = moment + lease, blocked = NULL, version = r.version + 1
        WHERE r.id = ANY (taken);
        RETURN QUERY SELECT * FROM "axil".load_runs(taken, NULL);
    END IF;
    RETURN NEXT;
END $$;
CREATE FUNCTION axil.clock() RETURNS double precision
    LANGUAGE sql
    AS $$ SELECT date_part('epoch', clock_timestamp()) $$;
CREATE FUNCTION axil.delete_runs(gone text[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    one record;
BEGIN
    FOR one IN DELETE FROM "axil".runs WHERE id = ANY (gone) RETURNING n, saga, status LOOP
        DELETE FROM "axil".journal WHERE run = one.n;
        INSERT INTO "axil".moves VALUES (1, one.saga, one.status, NULL);
    END LOOP;
END $$;
CREATE FUNCTION axil.feed(awaited text[], unseen text, most integer) RETURNS TABLE(xid text, id text, version integer, saga text, snapshot text)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    horizon xid8 := pg_snapshot_xmax(pg_current_snapshot());
BEGIN
    RETURN QUERY
    SELECT page.xid::text, page.id, page.version,
        (SELECT r.saga FROM "axil".runs AS r WHERE r.id = page.id), NULL
    FROM (
        SELECT * FROM (
            SELECT j.xid, j.run, j.id, j.version FROM "axil".journal AS j
            WHERE j.xid = ANY (awaited::xid8[])
            UNION ALL (
                SELECT j.xid, j.run, j.id, j.version FROM "axil".journal AS j
                WHERE j.xid >= unseen::xid8 AND j.xid < horizon
                ORDER BY j.xid FETCH FIRST (most) ROWS WITH TIES
            )
        ) AS j ORDER BY j.xid FETCH FIRST (most) ROWS WITH TIES
    ) AS page ORDER BY page.xid, page.run, page.version;
    snapshot := pg_current_snapshot();
    RETURN NEXT;
END $$;
CREATE FUNCTION axil.hold(run_id text, line uuid) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET lock_timeout TO '10s'
    AS $$
DECLARE
    ids text[] := ARRAY[run_id];
    latest xid8;
BEGIN
    IF line IS NOT NULL THEN
        ids := ids || "axil".lock_lines(ARRAY[line], ids);
    END IF;
    PERFORM FROM "axil".runs WHERE id = ANY (ids) ORDER BY id FOR NO KEY UPDATE;
    SELECT xid INTO latest FROM "axil".journal
    WHERE run = (SELECT n FROM "axil".runs WHERE id = run_id) ORDER BY version DESC LIMIT 1;
    -- One from the future was restored from another server's dump.
    RETURN latest IS NULL OR latest < pg_current_xact_id()
        OR latest >= pg_snapshot_xmax(pg_current_snapshot());
END $$;
CREATE FUNCTION axil.load_runs(ids text[], after integer) RETURNS TABLE(id text, graph text, version integer, status text, owner text, due double precision, blocked text, avoid text, holder text, number integer, record bytea)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
BEGIN
    RETURN QUERY
    SELECT r.id, r.graph::text, r.version, r.status, r.owner, r.due, r.blocked, r.avoid, r.holder,
        j.version, j.record
    FROM unnest(ids) WITH ORDINALITY AS wanted (id, position)
    CROSS JOIN LATERAL (
        SELECT r.*, (
            SELECT head.id FROM "axil".lines AS head
            WHERE head.key = (SELECT own.key FROM "axil".lines AS own WHERE own.id = r.id)
            ORDER BY head.ticket LIMIT 1
        ) AS holder
        FROM "axil".runs AS r WHERE r.id = wanted.id COLLATE "C" OFFSET 0
    ) AS r
    LEFT JOIN LATERAL (
        SELECT j.version, j.record FROM "axil".journal AS j
        WHERE j.run = r.n AND j.version > coalesce(after, r.base - 1, 0) OFFSET 0
    ) AS j ON true
    ORDER BY wanted.position, j.version;
END $$;
CREATE FUNCTION axil.lock_lines(keys uuid[], ids text[]) RETURNS text[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    number int;
BEGIN
    FOR number IN SELECT DISTINCT uuid_hash(key) & 1023 FROM unnest(keys) AS key ORDER BY 1 LOOP
        PERFORM pg_advisory_xact_lock(hashtext('axil lines ' || 'axil'), number);
    END LOOP;
    RETURN ARRAY(
        SELECT DISTINCT head.id FROM unnest(keys) AS given (key), LATERAL (
            SELECT id FROM "axil".lines WHERE key = given.key AND id <> ALL (ids)
            ORDER BY ticket LIMIT 1
        ) AS head
    );
END $$;
CREATE FUNCTION axil.move_run(run_id text, expected integer, data bytea, state text, worker text, lease double precision) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET lock_timeout TO '10s'
    AS $$
DECLARE
    moment float8 := "axil".clock();
    number bigint;
    name text;
    before text;
BEGIN
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    UPDATE "axil".runs SET version = expected + 1, was = status, status = state, owner = worker,
        due = moment + lease, blocked = NULL, avoid = NULL, unconfirmed = NULL, failing = NULL,
        ended_at = CASE WHEN state IN ('completed', 'compensated') THEN moment END
    WHERE id = run_id AND version = expected RETURNING n, saga, was INTO number, name, before;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    INSERT INTO "axil".journal (run, version, id, record)
    VALUES (number, expected + 1, run_id, data);
    INSERT INTO "axil".moves VALUES (1, name, before, state);
    IF random() < 1 / 256.0 THEN
        PERFORM "axil".add_up();
    END IF;
    RETURN true;
END $$;
CREATE FUNCTION axil.peek(ids text[]) RETURNS TABLE(id text, version integer, status text)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
BEGIN
    RETURN QUERY SELECT r.id, r.version, r.status FROM "axil".runs AS r WHERE r.id = ANY (ids);
END $$;
CREATE FUNCTION axil.purge_runs(before double precision, most integer, remembered double precision, notes integer) RETURNS text[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    top text;
    children text[];
    gone text[] := '{}';
    oldest float8 := "axil".clock() - remembered;
BEGIN
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    FOR top IN
        SELECT r.id FROM "axil".runs AS r
        WHERE r.ended_at < before AND r.due IS NULL AND r.owner IS NULL
            AND (r.root IS NULL OR NOT EXISTS (SELECT FROM "axil".runs WHERE id = r.root OFFSET 0))
            AND NOT EXISTS (
                SELECT FROM "axil".runs WHERE root = r.id
                    AND (ended_at < before AND due IS NULL AND owner IS NULL) IS NOT TRUE OFFSET 0
            )
        ORDER BY r.ended_at LIMIT most FOR UPDATE OF r SKIP LOCKED
    LOOP
        children := ARRAY(
            SELECT id FROM "axil".runs WHERE root = top
                AND (ended_at < before AND due IS NULL AND owner IS NULL) IS TRUE
            FOR UPDATE SKIP LOCKED
        );
        IF cardinality(children) = (SELECT count(*) FROM "axil".runs WHERE root = top) THEN
            gone := gone || top || children;
        END IF;
    END LOOP;
    DELETE FROM "axil".purged WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM "axil".purged WHERE started_at < oldest
        LIMIT notes + cardinality(gone) FOR UPDATE SKIP LOCKED
    ));
    INSERT INTO "axil".purged (id, stamp, started_at)
    SELECT id, stamp, started_at FROM "axil".runs
    WHERE id = ANY (gone) AND (stamp IS NOT NULL AND started_at >= oldest) IS TRUE;
    PERFORM "axil".delete_runs(gone);
    IF cardinality(gone) > 0 THEN
        PERFORM "axil".add_up();
    END IF;
    RETURN gone;
END $$;
CREATE FUNCTION axil.queue(run_id text, line uuid, queued boolean) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
BEGIN
    IF queued THEN
        INSERT INTO "axil".lines (key, id) VALUES (line, run_id) ON CONFLICT DO NOTHING;
    ELSE
        DELETE FROM "axil".lines WHERE id = run_id;
    END IF;
    run_id := (SELECT id FROM "axil".lines WHERE key = line ORDER BY ticket LIMIT 1);
    -- IS TRUE keeps the planner from the index of statuses.
    UPDATE "axil".runs SET due = "axil".clock()
    WHERE id = run_id AND (status = 'pending') IS TRUE AND owner IS NULL AND blocked IS NULL;
    RETURN FOUND;
END $$;
CREATE FUNCTION axil.renew_leases(worker text, ids text[], lease double precision) RETURNS text[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET lock_timeout TO '10s'
    AS $$
BEGIN
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    ids := ARRAY(
        SELECT id FROM "axil".runs WHERE id = ANY (ids) AND owner = worker
        ORDER BY id FOR NO KEY UPDATE
    );
    UPDATE "axil".runs SET due = "axil".clock() + lease WHERE id = ANY (ids);
    RETURN ids;
END $$;
CREATE FUNCTION axil.write_runs(writes jsonb, data bytea, keyed boolean, announce boolean, token text) RETURNS text[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET lock_timeout TO '10s'
    AS $$
DECLARE
    moment float8;
    refused text[];
    missing text[];
    added text[];
    one record;
BEGIN
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    IF keyed THEN
        -- As writes that no run can match, these are locked in their turn and left as they are.
        writes := writes || (
            SELECT coalesce(jsonb_agg(jsonb_build_object('id', id, 'version', -1)), '[]')
            FROM unnest((
                SELECT "axil".lock_lines(array_agg(key) FILTER (WHERE key IS NOT NULL), array_agg(id))
                FROM jsonb_to_recordset(writes) AS (id text, key uuid)
            )) AS id
        );
    END IF;
    moment := "axil".clock();
    -- An upsert takes new and existing runs in one order, and leaves the planner no choice.
    WITH given AS (
        SELECT *, CASE WHEN version = 0 AND saga IS NOT NULL THEN nextval('"axil".run_numbers') END AS n
        FROM jsonb_to_recordset(writes) AS (
            id text COLLATE "C", version int, start int, size int,
            status text, owner text, lease float8, due float8, blocked text, avoid text, base int,
            unconfirmed boolean, failing boolean,
            saga text, graph uuid, at float8, root text, stamp float8
        )
    ), stored AS (
        INSERT INTO "axil".runs AS r (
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
        INSERT INTO "axil".journal (run, version, id, record)
        SELECT n, version + 1, id, substr(data, start, size) FROM outcome
        WHERE n IS NOT NULL AND size IS NOT NULL
    ), moved AS (
        INSERT INTO "axil".moves
        SELECT 1, saga, was, status FROM stored WHERE n IS NOT NULL AND was IS DISTINCT FROM status
    )
    SELECT array_agg(id) FILTER (WHERE n IS NULL), array_agg(id) FILTER (WHERE n IS NULL AND touched),
        array_agg(id) FILTER (WHERE n IS NOT NULL AND version = 0)
    INTO refused, missing, added FROM outcome WHERE version >= 0;
    IF missing IS NOT NULL THEN  -- The upsert has made a row for a run that does not exist.
        DELETE FROM "axil".runs WHERE id = ANY (missing);
    END IF;
    IF added IS NOT NULL THEN
        -- The upsert may have waited for a purge, whose notes only a later statement can see.
        FOR one IN
            SELECT p.id, p.stamp FROM unnest(added) AS new (id), LATERAL (
                SELECT id, stamp FROM "axil".purged WHERE id = new.id COLLATE "C" OFFSET 0
            ) AS p
        LOOP
            IF EXISTS (SELECT FROM "axil".runs WHERE id = one.id AND stamp = one.stamp) THEN
                PERFORM "axil".delete_runs(ARRAY[one.id]);
                refused := refused || one.id;
            END IF;
        END LOOP;
    END IF;
    IF keyed THEN
        FOR one IN
            SELECT * FROM jsonb_to_recordset(writes) AS (id text, key uuid, queued boolean)
            WHERE key IS NOT NULL AND id <> ALL (coalesce(refused, '{}'))
        LOOP
            IF "axil".queue(one.id, one.key, one.queued IS TRUE) THEN
                announce := true;
            END IF;
        END LOOP;
    END IF;
    IF announce THEN
        PERFORM pg_notify('axil', token);
    END IF;
    IF random() < 1 / 256.0 THEN
        PERFORM "axil".add_up();
    END IF;
    RETURN refused;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE axil.axil_versions (
    version integer NOT NULL,
    needs integer NOT NULL
);
CREATE TABLE axil.dead_letters (
    n bigint NOT NULL,
    queue text NOT NULL,
    type text,
    key text,
    reason text NOT NULL,
    attempts integer NOT NULL,
    at double precision NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE axil.dead_letters ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME axil.dead_letters_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE axil.graphs (
    digest uuid NOT NULL,
    saga text NOT NULL COLLATE pg_catalog."C",
    body bytea NOT NULL
);
CREATE TABLE axil.journal (
    run bigint NOT NULL,
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    version integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    record bytea NOT NULL
);
CREATE TABLE axil.lines (
    ticket bigint NOT NULL,
    key uuid NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE axil.lines ALTER COLUMN ticket ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME axil.lines_ticket_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE axil.marks (
    id text NOT NULL COLLATE pg_catalog."C",
    run text,
    store text,
    result bytea,
    expires double precision
);
CREATE TABLE axil.message_lines (
    line text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL,
    due double precision NOT NULL,
    owner text
);
CREATE TABLE axil.messages (
    n bigint NOT NULL,
    line text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL,
    type text NOT NULL,
    key text,
    created double precision NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    cuts integer DEFAULT 0 NOT NULL,
    error text,
    body bytea NOT NULL
);
ALTER TABLE axil.messages ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME axil.messages_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE axil.messaging_schema (
    version integer NOT NULL,
    id text DEFAULT (gen_random_uuid())::text
);
CREATE TABLE axil.moves (
    runs bigint NOT NULL,
    saga text NOT NULL COLLATE pg_catalog."C",
    was text COLLATE pg_catalog."C",
    status text COLLATE pg_catalog."C"
);
CREATE TABLE axil.outbox (
    n bigint NOT NULL,
    state integer NOT NULL,
    type text NOT NULL,
    key text,
    body bytea NOT NULL,
    created double precision NOT NULL,
    app text
);
ALTER TABLE axil.outbox ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME axil.outbox_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE axil.purged (
    stamp double precision NOT NULL,
    started_at double precision NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE axil.run_numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE axil.runs (
    n bigint,
    started_at double precision,
    ended_at double precision,
    due double precision,
    version integer NOT NULL,
    base integer,
    graph uuid,
    unconfirmed boolean,
    id text NOT NULL COLLATE pg_catalog."C",
    saga text COLLATE pg_catalog."C",
    status text COLLATE pg_catalog."C",
    was text COLLATE pg_catalog."C",
    owner text,
    blocked text,
    avoid text,
    root text COLLATE pg_catalog."C",
    failing boolean,
    stamp double precision
)
WITH (fillfactor='45', autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='5000');
CREATE TABLE axil.subscriptions (
    type text NOT NULL,
    queue text NOT NULL,
    since double precision NOT NULL
);
INSERT INTO axil.axil_versions VALUES (1, 1);
INSERT INTO axil.axil_versions VALUES (2, 2);
INSERT INTO axil.axil_versions VALUES (3, 3);
INSERT INTO axil.dead_letters OVERRIDING SYSTEM VALUE VALUES (1, '/Ledger.record', 'paid', NULL, 'Reject: not now', 1, 1799181577.5529952, '\x7b227370656376657273696f6e223a22312e30222c2274797065223a2270616964222c226964223a2264656164222c22736f75726365223a226178696c222c2274696d65223a22323032372d30312d30355432303a33393a33372e3439363234325a222c2264617461636f6e74656e7474797065223a226170706c69636174696f6e2f6a736f6e222c2264617461223a7b2263617365223a2264656164222c22746f74616c223a2231392e3930227d7d');
INSERT INTO axil.graphs VALUES ('ce667c1a-14f1-6667-2579-0a2356b08798', 'checkout', '\x7b2273616761223a22636865636b6f7574222c226e6f646573223a5b7b226e616d65223a2272657365727665222c226166746572223a5b5d2c227265747279223a7b22617474656d707473223a312c2264656c6179223a302e32352c226261636b6f6666223a322e302c226d61785f64656c6179223a36302e302c226d616e75616c223a66616c73657d2c22756e646f223a7b227265747279223a7b22617474656d707473223a37352c2264656c6179223a302e32352c226261636b6f6666223a322e302c226d61785f64656c6179223a36302e302c226d616e75616c223a66616c73657d2c2272657175697265735f726573756c74223a747275652c2274616b65735f726573756c74223a747275657d2c2264656c6179223a302e302c2261746f6d6963223a747275652c227368617065223a227b5c2276657273696f6e5c223a312c5c22747970655c223a5c22446563696d616c5c222c5c22646566735c223a7b7d7d227d2c7b226e616d65223a22636861726765222c226166746572223a5b305d2c227265747279223a7b22617474656d707473223a312c2264656c6179223a302e32352c226261636b6f6666223a322e302c226d61785f64656c6179223a36302e302c226d616e75616c223a66616c73657d2c2264656c6179223a302e302c22636865636b706f696e74223a22636861726765222c227368617065223a227b5c2276657273696f6e5c223a312c5c22747970655c223a5c224e6f6e655c222c5c22646566735c223a7b7d7d227d2c7b226e616d65223a22636f6e6669726d222c226166746572223a5b315d2c227265747279223a7b22617474656d707473223a312c2264656c6179223a302e32352c226261636b6f6666223a322e302c226d61785f64656c6179223a36302e302c226d616e75616c223a66616c73657d2c22636f6e646974696f6e616c223a747275652c2264656c6179223a302e302c2277616974223a7b7d2c227368617065223a227b5c2276657273696f6e5c223a312c5c22747970655c223a5c227374725c222c5c22646566735c223a7b7d7d222c22726571756573745f7368617065223a227b5c2276657273696f6e5c223a312c5c22747970655c223a5c224e6f6e655c222c5c22646566735c223a7b7d7d227d2c7b226e616d65223a22626f6f6b222c226166746572223a5b325d2c227265747279223a7b22617474656d707473223a6e756c6c2c2264656c6179223a302e3030312c226261636b6f6666223a312e302c226d61785f64656c6179223a36302e302c226d616e75616c223a66616c73657d2c2264656c6179223a302e302c227368617065223a227b5c2276657273696f6e5c223a312c5c22747970655c223a5c224e6f6e655c222c5c22646566735c223a7b7d7d227d2c7b226e616d65223a227061636b222c226166746572223a5b335d2c227265747279223a7b22617474656d707473223a312c2264656c6179223a302e32352c226261636b6f6666223a322e302c226d61785f64656c6179223a36302e302c226d616e75616c223a66616c73657d2c2265616368223a31302c2264656c6179223a302e302c226368696c64223a227061636b222c227368617065223a227b5c2276657273696f6e5c223a312c5c22747970655c223a5c227374725c222c5c22646566735c223a7b7d7d222c22726571756573745f7368617065223a227b5c2276657273696f6e5c223a312c5c22747970655c223a5c22696e745c222c5c22646566735c223a7b7d7d222c226974656d5f7368617065223a227b5c2276657273696f6e5c223a312c5c22747970655c223a5c22696e745c222c5c22646566735c223a7b7d7d227d5d2c22646561646c696e65223a6e756c6c2c2276657273696f6e223a322c22696e7075745f7368617065223a227b5c2276657273696f6e5c223a312c5c22747970655c223a7b5c226b696e645c223a5c227265665c222c5c22746f5c223a5c224f726465725c227d2c5c22646566735c223a7b5c224f726465725c223a7b5c226e616d655c223a5c224f726465725c222c5c226b696e645c223a5c22636c6173735c222c5c22686f6f6b65645c223a66616c73652c5c226f70656e5c223a66616c73652c5c226669656c64735c223a5b7b5c226e616d655c223a5c22636173655c222c5c226b65795c223a5c22636173655c222c5c22747970655c223a5c227374725c222c5c2272657175697265645c223a747275657d2c7b5c226e616d655c223a5c22746f74616c5c222c5c226b65795c223a5c22746f74616c5c222c5c22747970655c223a5c22446563696d616c5c222c5c2272657175697265645c223a66616c73657d5d7d7d7d227d');
INSERT INTO axil.graphs VALUES ('863bd2fb-8640-a159-8404-e745f05cd3a1', 'pack', '\x7b2273616761223a227061636b222c226e6f646573223a5b7b226e616d65223a22626f78222c226166746572223a5b5d2c227265747279223a7b22617474656d707473223a312c2264656c6179223a302e32352c226261636b6f6666223a322e302c226d61785f64656c6179223a36302e302c226d616e75616c223a66616c73657d2c2264656c6179223a302e302c227368617065223a227b5c2276657273696f6e5c223a312c5c22747970655c223a5c227374725c222c5c22646566735c223a7b7d7d227d5d2c22646561646c696e65223a6e756c6c2c2276657273696f6e223a322c22696e7075745f7368617065223a227b5c2276657273696f6e5c223a312c5c22747970655c223a5c22696e745c222c5c22646566735c223a7b7d7d227d');
INSERT INTO axil.journal VALUES (1, '69804', 1, 'running', '\x94cb41dacf55425b3dee9196a773746172746564a772756e6e696e67c4227b2263617365223a2272756e6e696e67222c22746f74616c223a2231392e3930227dd94063663533303432306431323532633862353864633762316536323866653961363630633238383764326534353330396532343063336433663266303830353139c0c0ccc8c0');
INSERT INTO axil.journal VALUES (2, '69808', 1, 'waiting', '\x94cb41dacf55425bf1339196a773746172746564a777616974696e67c4227b2263617365223a2277616974696e67222c22746f74616c223a2231392e3930227dd94038383735663365376438376264643632636330616139323366393531346266346539353666353236623631366563393361336663386438613566343865396365c0c0ccc8c0');
INSERT INTO axil.journal VALUES (1, '69810', 3, 'running', '\x94cb41dacf55425d20a39191a36b6579ccc8c0');
INSERT INTO axil.journal VALUES (3, '69811', 1, 'compensating', '\x94cb41dacf55425d3b809196a773746172746564ac636f6d70656e736174696e67c4277b2263617365223a22636f6d70656e736174696e67222c22746f74616c223a2231392e3930227dd94062626530373231656163363835666665366365663737653039623730383532316334326666386530356666633163356239663237663330336663336165376630c0c0ccc7c0');
INSERT INTO axil.journal VALUES (2, '69811', 3, 'waiting', '\x94cb41dacf55425d3b809191a36b6579ccc7c0');
INSERT INTO axil.journal VALUES (4, '69812', 1, 'suspended', '\x94cb41dacf55425d72c09196a773746172746564a973757370656e646564c4247b2263617365223a2273757370656e646564222c22746f74616c223a2231392e3930227dd94064653933376237373263623263633064613639373938656266666434666236363634343636316363643137306636663461326234653939663030366463663532c0c0ccc6c0');
INSERT INTO axil.journal VALUES (5, '69814', 1, 'stuck', '\x94cb41dacf55425d9e529196a773746172746564a5737475636bc4207b2263617365223a22737475636b222c22746f74616c223a2231392e3930227dd94039303338623230373035333363346333373932643031303135316564353164363232323663626139643631333463356138626166613366333865393130626265c0c0ccc6c0');
INSERT INTO axil.journal VALUES (6, '69815', 1, 'completed', '\x94cb41dacf55425dd0089196a773746172746564a9636f6d706c65746564c4247b2263617365223a22636f6d706c65746564222c22746f74616c223a2231392e3930227dd94033336662613737633263386233383134643564656534326235383262663063303665363663353534626133623862663932386333393862353666343065393666c0c0ccc6c0');
INSERT INTO axil.journal VALUES (3, '69816', 3, 'compensating', '\x94cb41dacf55425de7309191a36b6579ccc6c0');
INSERT INTO axil.journal VALUES (4, '69816', 3, 'suspended', '\x94cb41dacf55425de7309191a36b6579ccc5c0');
INSERT INTO axil.journal VALUES (7, '69818', 1, 'compensated', '\x94cb41dacf55425e01189196a773746172746564ab636f6d70656e7361746564c4267b2263617365223a22636f6d70656e7361746564222c22746f74616c223a2231392e3930227dd94034343462346635373361306637646330626135636431623837663636646161663864323034363739623638363035373737303936336533326331373266633465c0c0ccc4c0');
INSERT INTO axil.journal VALUES (5, '69819', 3, 'stuck', '\x94cb41dacf55425e53079191a36b6579ccc4c0');
INSERT INTO axil.journal VALUES (6, '69819', 3, 'completed', '\x94cb41dacf55425e53079191a36b6579ccc3c0');
INSERT INTO axil.journal VALUES (8, '69821', 1, 'waiting-behind', '\x94cb41dacf55425e7a0f9196a773746172746564ae77616974696e672d626568696e64c4297b2263617365223a2277616974696e672d626568696e64222c22746f74616c223a2231392e3930227dd94038383735663365376438376264643632636330616139323366393531346266346539353666353236623631366563393361336663386438613566343865396365c0c0ccc2c0');
INSERT INTO axil.journal VALUES (7, '69824', 3, 'compensated', '\x94cb41dacf55425ec0569191a36b6579ccc2c0');
INSERT INTO axil.journal VALUES (1, '69830', 4, 'running', '\x94cb41dacf55425f163a9194a26f6b0001c4072231392e393022ccc2c0');
INSERT INTO axil.journal VALUES (2, '69833', 4, 'waiting', '\x94cb41dacf55425fb2a59194a26f6b0001c4072231392e393022ccc2c0');
INSERT INTO axil.journal VALUES (4, '69838', 4, 'suspended', '\x94cb41dacf554260226b9194a26f6b0001c4072231392e393022ccc2c0');
INSERT INTO axil.journal VALUES (3, '69838', 4, 'compensating', '\x94cb41dacf554260226b9194a26f6b0001c4072231392e393022ccc2c0');
INSERT INTO axil.journal VALUES (7, '69838', 4, 'compensated', '\x94cb41dacf554260226b9194a26f6b0001c4072231392e393022ccc2c0');
INSERT INTO axil.journal VALUES (2, '69841', 5, 'waiting', '\x94cb41dacf55426070059194a26f6b0101c4046e756c6cccc2c0');
INSERT INTO axil.journal VALUES (5, '69843', 4, 'stuck', '\x94cb41dacf554260a1349194a26f6b0001c4072231392e393022ccc2c0');
INSERT INTO axil.journal VALUES (6, '69843', 4, 'completed', '\x94cb41dacf554260a1349194a26f6b0001c4072231392e393022ccc2c0');
INSERT INTO axil.journal VALUES (4, '69843', 5, 'suspended', '\x94cb41dacf554260a1349194a26f6b0101c4046e756c6cccc2c0');
INSERT INTO axil.journal VALUES (3, '69843', 5, 'compensating', '\x94cb41dacf554260a1349198a6726169736564010196a652656a656374ae6368617267652073617973206e6fd9d454726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652035332c20696e206368617267650a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652034312c20696e2063616c6c0a52656a6563743a206368617267652073617973206e6f0aa6636861726765c3c000c2c0c3ccc2c0');
INSERT INTO axil.journal VALUES (7, '69843', 5, 'compensated', '\x94cb41dacf554260a1349198a6726169736564010196a652656a656374ae6368617267652073617973206e6fd9d454726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652035332c20696e206368617267650a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652034312c20696e2063616c6c0a52656a6563743a206368617267652073617973206e6f0aa6636861726765c3c000c2c0c3ccc2c0');
INSERT INTO axil.journal VALUES (2, '69846', 6, 'waiting', '\x94cb41dacf554260f8e99194a26f6b020190ccc2c0');
INSERT INTO axil.journal VALUES (5, '69848', 5, 'stuck', '\x94cb41dacf554261167e9198a6726169736564010196a652656a656374ae6368617267652073617973206e6fd9d454726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652035332c20696e206368617267650a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652034312c20696e2063616c6c0a52656a6563743a206368617267652073617973206e6f0aa6636861726765c3c000c2c0c3ccc2c0');
INSERT INTO axil.journal VALUES (6, '69848', 5, 'completed', '\x94cb41dacf554261167e9194a26f6b0101c4046e756c6cccc2c0');
INSERT INTO axil.journal VALUES (7, '69848', 6, 'compensated', '\x94cb41dacf554261167e9194a26f6b0201c0ccc2c0');
INSERT INTO axil.journal VALUES (4, '69850', 6, 'suspended', '\x94cb41dacf55426132349194a26f6b0201c0ccc3c0');
INSERT INTO axil.journal VALUES (2, '69850', 7, 'waiting', '\x94cb41dacf55426132349194a26f6b0301c4046e756c6cccc3c0');
INSERT INTO axil.journal VALUES (5, '69851', 6, 'stuck', '\x94cb41dacf5542616a349198a6726169736564020196a652656a656374af72656c656173652073617973206e6fd9d654726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652037332c20696e2072656c656173650a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652034312c20696e2063616c6c0a52656a6563743a2072656c656173652073617973206e6f0aa772657365727665c3c000c2c0c3ccc4c0');
INSERT INTO axil.journal VALUES (4, '69852', 7, 'suspended', '\x94cb41dacf554261908f9198a6726169736564030196ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc5c0');
INSERT INTO axil.journal VALUES (6, '69854', 6, 'completed', '\x94cb41dacf554261ae799194a26f6b0201c0ccc6c0');
INSERT INTO axil.journal VALUES (4, '69856', 9, 'suspended', '\x94cb41dacf554261cdb990ccc5c0');
INSERT INTO axil.journal VALUES (6, '69858', 7, 'completed', '\x94cb41dacf554261f2259194a26f6b0301c4046e756c6cccc5c0');
INSERT INTO axil.journal VALUES (4, '69859', 10, 'suspended', '\x94cb41dacf55426210c59198a6726169736564030296ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc5c0');
INSERT INTO axil.journal VALUES (6, '69861', 8, 'completed', '\x94cb41dacf55426231559194a26f6b040192c40131c40132ccc6c0');
INSERT INTO axil.journal VALUES (4, '69863', 12, 'suspended', '\x94cb41dacf5542624fdf90ccc4c0');
INSERT INTO axil.journal VALUES (6, '69864', 9, 'completed', '\x94cb41dacf55426265859294a26f6b0501c4013194a26f6b0601c40132ccc5c0');
INSERT INTO axil.journal VALUES (4, '69865', 13, 'suspended', '\x94cb41dacf55426273b69198a6726169736564030396ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (9, '69869', 1, 'completed:pack[0]', '\x94cb41dacf5542629acc9196a773746172746564b1636f6d706c657465643a7061636b5b305dc40131c093a9636f6d706c6574656405a9636f6d706c65746564c0ccc6c0');
INSERT INTO axil.journal VALUES (10, '69869', 1, 'completed:pack[1]', '\x94cb41dacf5542629acc9196a773746172746564b1636f6d706c657465643a7061636b5b315dc40132c093a9636f6d706c6574656406a9636f6d706c65746564c0ccc5c0');
INSERT INTO axil.journal VALUES (4, '69870', 15, 'suspended', '\x94cb41dacf554262c66f90ccc4c0');
INSERT INTO axil.journal VALUES (9, '69871', 2, 'completed:pack[0]', '\x94cb41dacf554262f3519194a26f6b0001c40722626f782d3122ccc4c0');
INSERT INTO axil.journal VALUES (10, '69871', 2, 'completed:pack[1]', '\x94cb41dacf554262f3519194a26f6b0001c40722626f782d3222ccc5c0');
INSERT INTO axil.journal VALUES (6, '69871', 10, 'completed', '\x94cb41dacf554262f3519192a473656e7402ccc5c0');
INSERT INTO axil.journal VALUES (4, '69874', 16, 'suspended', '\x94cb41dacf55426317fc9198a6726169736564030496ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69877', 18, 'suspended', '\x94cb41dacf55426387cd90ccc6c0');
INSERT INTO axil.journal VALUES (6, '69879', 11, 'completed', '\x94cb41dacf55426377c79198a67265706f72740105a9636f6d706c65746564c40722626f782d3122c0c2c000c0');
INSERT INTO axil.journal VALUES (4, '69881', 19, 'suspended', '\x94cb41dacf554263d6dc9198a6726169736564030596ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (9, '69883', 3, 'completed:pack[0]', '\x94cb41dacf554263fdd69192a473656e7401ccc6c0');
INSERT INTO axil.journal VALUES (4, '69884', 21, 'suspended', '\x94cb41dacf5542642f4990ccc6c0');
INSERT INTO axil.journal VALUES (4, '69886', 22, 'suspended', '\x94cb41dacf55426458fb9198a6726169736564030696ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (6, '69890', 12, 'completed', '\x94cb41dacf5542646ea89198a67265706f72740106a9636f6d706c65746564c40722626f782d3222c0c2c000c0');
INSERT INTO axil.journal VALUES (4, '69891', 24, 'suspended', '\x94cb41dacf554264adde90ccc6c0');
INSERT INTO axil.journal VALUES (10, '69892', 3, 'completed:pack[1]', '\x94cb41dacf554264c7fb9192a473656e7401ccc5c0');
INSERT INTO axil.journal VALUES (4, '69894', 25, 'suspended', '\x94cb41dacf554264d4ea9198a6726169736564030796ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69896', 27, 'suspended', '\x94cb41dacf554264f6dd90ccc6c0');
INSERT INTO axil.journal VALUES (4, '69897', 28, 'suspended', '\x94cb41dacf55426508589198a6726169736564030896ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69900', 30, 'suspended', '\x94cb41dacf55426535f990ccc6c0');
INSERT INTO axil.journal VALUES (4, '69901', 31, 'suspended', '\x94cb41dacf55426545f99198a6726169736564030996ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69903', 33, 'suspended', '\x94cb41dacf554265649090ccc6c0');
INSERT INTO axil.journal VALUES (4, '69904', 34, 'suspended', '\x94cb41dacf554265769c9198a6726169736564030a96ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69906', 36, 'suspended', '\x94cb41dacf554265a3ce90ccc6c0');
INSERT INTO axil.journal VALUES (4, '69907', 37, 'suspended', '\x94cb41dacf554265b3659198a6726169736564030b96ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69909', 39, 'suspended', '\x94cb41dacf554265e4e090ccc6c0');
INSERT INTO axil.journal VALUES (4, '69910', 40, 'suspended', '\x94cb41dacf554265fad49198a6726169736564030c96ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69912', 42, 'suspended', '\x94cb41dacf554266170f90ccc6c0');
INSERT INTO axil.journal VALUES (4, '69913', 43, 'suspended', '\x94cb41dacf554266262c9198a6726169736564030d96ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69915', 45, 'suspended', '\x94cb41dacf5542665ac990ccc6c0');
INSERT INTO axil.journal VALUES (4, '69916', 46, 'suspended', '\x94cb41dacf5542666e309198a6726169736564030e96ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69918', 48, 'suspended', '\x94cb41dacf5542669ef390ccc6c0');
INSERT INTO axil.journal VALUES (4, '69919', 49, 'suspended', '\x94cb41dacf554266afd79198a6726169736564030f96ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c5041cdc001f85a473616761a0a56e6f64657390a8646561646c696e65c0a776657273696f6e02ab696e7075745f7368617065c0a973757370656e646564c4247b2263617365223a2273757370656e646564222c22746f74616c223a2231392e3930227dd94064653933376237373263623263633064613639373938656266666434666236363634343636316363643137306636663461326234653939663030366463663532c0c0a772756e6e696e67cb41dacf55425d72c0cb41dacf554266afd7c0c3c3c200c002959c00c3a4646f6e65009100c000c0900000c09c00c3a4646f6e65009101c000c0900000c09c00c3a7736b69707065640090c000c0900000c09c00c2a4776f726b009103c001c0900100c09c01c2a469646c650090c000c0900000c094dc002b0000a2646fc0c00000a4646f6e65010100c200c0c003c4072231392e393022c0c2c0c0c200c2c0a770656e64696e6700c2ff0090c2cb41dacf55425de730cb0000000000000000cb0000000000000000c0c2c2c2c2c2c2c0dc002b0101a2646fc0c00000a4646f6e65010100c200c0c003c4046e756c6cc0c2c0c0c200c2c0a770656e64696e6700c2ff0090c2cb41dacf554260226bcb0000000000000000cb0000000000000000c0c2c2c2c2c2c2c0dc002b0202a4706c616ec0c00000a4646f6e65010100c200c0c000c0c0c2c0c0c200c2c0a770656e64696e6700c2ff0090c2cb41dacf554260a134cb0000000000000000cb0000000000000000c0c2c2c2c2c2c2c0dc002b0303a2646fc0c00000a76261636b6f66660f0f00c20096ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c0c001c0c0c2c0c0c200c2c0a770656e64696e6700c2ff0090c2cb41dacf5542669ef3cb41dacf554266afd7cb41dacf554286afd7c0c2c2c2c2c2c2c080808103c0008103cb41dacf554266bea5909000a772756e6e696e6700c0c380');
INSERT INTO axil.journal VALUES (4, '69921', 51, 'suspended', '\x94cb41dacf554266c67d90ccc6c0');
INSERT INTO axil.journal VALUES (4, '69922', 52, 'suspended', '\x94cb41dacf554266d9929198a6726169736564031096ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69924', 54, 'suspended', '\x94cb41dacf554266ee2590ccc6c0');
INSERT INTO axil.journal VALUES (4, '69925', 55, 'suspended', '\x94cb41dacf554266fc429198a6726169736564031196ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69927', 57, 'suspended', '\x94cb41dacf554267216b90ccc6c0');
INSERT INTO axil.journal VALUES (4, '69928', 58, 'suspended', '\x94cb41dacf55426735a29198a6726169736564031296ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69930', 60, 'suspended', '\x94cb41dacf55426764be90ccc6c0');
INSERT INTO axil.journal VALUES (4, '69931', 61, 'suspended', '\x94cb41dacf554267771e9198a6726169736564031396ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69933', 63, 'suspended', '\x94cb41dacf554267aea090ccc6c0');
INSERT INTO axil.journal VALUES (4, '69934', 64, 'suspended', '\x94cb41dacf554267c4659198a6726169736564031496ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69936', 66, 'suspended', '\x94cb41dacf554267ddf490ccc6c0');
INSERT INTO axil.journal VALUES (4, '69937', 67, 'suspended', '\x94cb41dacf554267ec4d9198a6726169736564031596ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69939', 69, 'suspended', '\x94cb41dacf55426815c490ccc6c0');
INSERT INTO axil.journal VALUES (4, '69940', 70, 'suspended', '\x94cb41dacf55426822f89198a6726169736564031696ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69942', 72, 'suspended', '\x94cb41dacf5542684d4a90ccc6c0');
INSERT INTO axil.journal VALUES (4, '69943', 73, 'suspended', '\x94cb41dacf5542685d219198a6726169736564031796ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69945', 75, 'suspended', '\x94cb41dacf554268760f90ccc6c0');
INSERT INTO axil.journal VALUES (4, '69946', 76, 'suspended', '\x94cb41dacf55426884029198a6726169736564031896ac52756e74696d654572726f72a462757379da015f54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a2020202076616c7565203d2061776169742073656c662e5f696e766f6b6528617474656d7074290a2020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036332c20696e20626f6f6b0a2020202072616973652052756e74696d654572726f72282262757379222920202320456e6f75676820617474656d70747320666f7220746865206a6f75726e616c20746f2067657420612073756d6d6172792e0a202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a52756e74696d654572726f723a20627573790aa4626f6f6bc2c001c3c0c3ccc6c0');
INSERT INTO axil.journal VALUES (4, '69948', 78, 'suspended', '\x94cb41dacf554268ae8c90ccc6c0');
INSERT INTO axil.journal VALUES (4, '69949', 79, 'suspended', '\x94cb41dacf554268ba399198a6726169736564031996a652656a656374ac626f6f6b2073617973206e6fd9d054726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222e2f6178696c2f72756e74696d652f63616c6c65722e7079222c206c696e65203139352c20696e2072756e0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652036342c20696e20626f6f6b0a202046696c6520222e2f74657374732f73746f7265642f73686f702e7079222c206c696e652034312c20696e2063616c6c0a52656a6563743a20626f6f6b2073617973206e6f0aa4626f6f6bc3c000c2c0c3ccc6c0');
INSERT INTO axil.journal VALUES (11, '69962', 1, 'encrypted', '\x67414141414142725056554b4e3949353849774e357439786b2d6e7964796a7a7a7533695070555a47797a6779544e2d4655734a306c736e3832393777725a62653866517752484b697a454d35764355666e594d37666d414a555a4e4e4b7a32586c76372d4a6b62757537794c52666471712d35353764683158666466474844484630704e4179546259704c3754356b73466f6c63576f6579586931654248355a4e756d52777854637531784b65505061686252612d484f3947375935313535536b61467338595f5448706650796b446d63657762644367376c3543532d67426f544b5f524e5177544b4a2d46706a4f394d7a5974717452327630706b766a5a694942476c4d65306d466a50');
INSERT INTO axil.lines OVERRIDING SYSTEM VALUE VALUES (1, '5b349fa9-fdbc-6b94-bd35-727227f1548f', 'running');
INSERT INTO axil.lines OVERRIDING SYSTEM VALUE VALUES (2, '888c04a9-3dd7-7c8c-388b-36863f2ac762', 'waiting');
INSERT INTO axil.lines OVERRIDING SYSTEM VALUE VALUES (4, '5c826bb8-b12f-7d39-45c1-46a48fdb388a', 'compensating');
INSERT INTO axil.lines OVERRIDING SYSTEM VALUE VALUES (6, '20c6d9c8-4071-c5f6-537c-56443804711d', 'suspended');
INSERT INTO axil.lines OVERRIDING SYSTEM VALUE VALUES (7, '41134bba-08c3-e3eb-9586-d3e375cb2ac1', 'stuck');
INSERT INTO axil.lines OVERRIDING SYSTEM VALUE VALUES (14, '888c04a9-3dd7-7c8c-388b-36863f2ac762', 'waiting-behind');
INSERT INTO axil.lines OVERRIDING SYSTEM VALUE VALUES (73, '5a643b78-64d3-9915-d9ff-80db771692e8', 'encrypted');
INSERT INTO axil.marks VALUES ('79b568d7ad6f1c812a3c36dd6f03171b', NULL, NULL, '\x7b227175657565223a222f4c65646765722e7265636f7264222c2274797065223a2270616964222c226f776e6572223a224c6564676572222c227472616e73616374696f6e223a747275652c22696e626f78223a747275652c226f7574626f78223a66616c73652c22656d697473223a6e756c6c2c2273696e6365223a313739393138313537372e333735303637357d', NULL);
INSERT INTO axil.marks VALUES ('81fd2c23f08fc9679b7185d4a81f08f9', 'running', '', '\x2231392e393022', NULL);
INSERT INTO axil.marks VALUES ('1e8b9073ee3e3b2b0b295b1f594fd81d', 'waiting', '', '\x2231392e393022', NULL);
INSERT INTO axil.marks VALUES ('2c6aa9837665d840f828ef82172c6d84', 'suspended', '', '\x2231392e393022', NULL);
INSERT INTO axil.marks VALUES ('9cc8adbf6f6341098c9bf76d85cb6012', 'compensating', '', '\x2231392e393022', NULL);
INSERT INTO axil.marks VALUES ('9ecc1ee40b005b70edbd8dbd5b13029a', 'compensated', '', '\x2231392e393022', NULL);
INSERT INTO axil.marks VALUES ('20452c48d45e6c6cd8a47adf9652082f', 'stuck', '', '\x2231392e393022', NULL);
INSERT INTO axil.marks VALUES ('b6be79b3ab07558524775980e3ad2fed', 'completed', '', '\x2231392e393022', NULL);
INSERT INTO axil.marks VALUES ('43f644823deae9e0cb10801ce16e00dd', NULL, NULL, NULL, 14413581577.544914);
INSERT INTO axil.messaging_schema VALUES (1, 'b6a23026-88c5-48da-8374-0e34b3d59172');
INSERT INTO axil.moves VALUES (1, 'checkout', NULL, 'pending');
INSERT INTO axil.moves VALUES (1, 'checkout', NULL, 'pending');
INSERT INTO axil.moves VALUES (1, 'checkout', 'pending', 'running');
INSERT INTO axil.moves VALUES (1, 'checkout', NULL, 'pending');
INSERT INTO axil.moves VALUES (1, 'checkout', 'pending', 'running');
INSERT INTO axil.moves VALUES (1, 'checkout', NULL, 'pending');
INSERT INTO axil.moves VALUES (1, 'checkout', NULL, 'pending');
INSERT INTO axil.moves VALUES (1, 'checkout', NULL, 'pending');
INSERT INTO axil.moves VALUES (1, 'checkout', 'pending', 'running');
INSERT INTO axil.moves VALUES (1, 'checkout', 'pending', 'running');
INSERT INTO axil.moves VALUES (1, 'checkout', NULL, 'pending');
INSERT INTO axil.moves VALUES (1, 'checkout', 'pending', 'running');
INSERT INTO axil.moves VALUES (1, 'checkout', 'pending', 'running');
INSERT INTO axil.moves VALUES (1, 'checkout', NULL, 'pending');
INSERT INTO axil.moves VALUES (1, 'checkout', 'pending', 'running');
INSERT INTO axil.moves VALUES (1, 'checkout', 'running', 'compensating');
INSERT INTO axil.moves VALUES (1, 'checkout', 'running', 'compensating');
INSERT INTO axil.moves VALUES (1, 'checkout', 'compensating', 'compensated');
INSERT INTO axil.moves VALUES (1, 'checkout', 'running', 'compensating');
INSERT INTO axil.moves VALUES (1, 'checkout', 'running', 'waiting');
INSERT INTO axil.moves VALUES (1, 'checkout', 'compensating', 'stuck');
INSERT INTO axil.moves VALUES (1, 'checkout', 'running', 'waiting');
INSERT INTO axil.moves VALUES (1, 'pack', NULL, 'running');
INSERT INTO axil.moves VALUES (1, 'pack', NULL, 'running');
INSERT INTO axil.moves VALUES (1, 'pack', 'running', 'completed');
INSERT INTO axil.moves VALUES (1, 'pack', 'running', 'completed');
INSERT INTO axil.moves VALUES (1, 'pack', 'completed', 'completed');
INSERT INTO axil.moves VALUES (1, 'checkout', 'waiting', 'completed');
INSERT INTO axil.moves VALUES (1, 'pack', 'completed', 'completed');
INSERT INTO axil.moves VALUES (1, 'checkout', 'running', 'suspended');
INSERT INTO axil.moves VALUES (1, 'checkout', NULL, 'pending');
INSERT INTO axil.outbox OVERRIDING SYSTEM VALUE VALUES (3, 1, 'shipped', NULL, '\x7b227370656376657273696f6e223a22312e30222c2274797065223a2273686970706564222c226964223a226538363361396562393735303366326338363264633761326265326133666463222c22736f75726365223a226178696c222c2274696d65223a22323032372d30312d30355432303a33393a33372e3531353735365a222c2264617461636f6e74656e7474797065223a226170706c69636174696f6e2f6a736f6e222c2264617461223a7b2263617365223a2268656c64222c22746f74616c223a2231392e3930227d7d', 1799181577.5157561, NULL);
INSERT INTO axil.outbox OVERRIDING SYSTEM VALUE VALUES (4, 0, 'paid', NULL, '\x7b227370656376657273696f6e223a22312e30222c2274797065223a2270616964222c226964223a223764393935343561663363633334343939303837633036336365326465643134222c22736f75726365223a226178696c222c2274696d65223a22323032372d30312d30355432303a33393a33382e3235333839315a222c2264617461636f6e74656e7474797065223a226170706c69636174696f6e2f766e642e6178696c2e6665726e6574222c2264617461223a2267414141414142725056554b326b7076577a67577a727735654432396a78763846533754594a44684a7a68444e6e4831785052497035646b6f636f467748575f4a4d4b71517245394571414a4b4f744b544e64387836524e4c4946556b7345775773732d566771582d646b5971506b382d64572d596e33377268765233474b6d6f6e71415935612d65395357227d', 1799181578.2538908, NULL);
INSERT INTO axil.outbox OVERRIDING SYSTEM VALUE VALUES (5, 0, 'paid', NULL, '\x7b227370656376657273696f6e223a22312e30222c2274797065223a2270616964222c226964223a2268616e646c6564222c22736f75726365223a226178696c222c2274696d65223a22323032372d30312d30355432303a33393a33382e3330343433395a222c2264617461636f6e74656e7474797065223a226170706c69636174696f6e2f766e642e6178696c2e6665726e6574222c2264617461223a2267414141414142725056554b6e396d72417a5142396a6e2d746e783849576c4b53616d6d505a5f79427234553249796273706d49386b54516e4961714d517933434a333053327265656c6556372d524471536f4c6e487a366d5f56766b426165427257637631674734676b415950377547544c7347534734465a6b38617364536b4e4d30636e44736a462d79227d', 1799181578.3044388, NULL);
INSERT INTO axil.runs VALUES (8, 1799181577.47473, NULL, NULL, 1, NULL, 'ce667c1a-14f1-6667-2579-0a2356b08798', NULL, 'waiting-behind', 'checkout', 'pending', NULL, NULL, NULL, NULL, NULL, NULL, 1799181577.47473);
INSERT INTO axil.runs VALUES (1, 1799181577.4255633, NULL, 1799181585.456329, 4, NULL, 'ce667c1a-14f1-6667-2579-0a2356b08798', NULL, 'running', 'checkout', 'running', 'pending', '97cc767d8b18', NULL, NULL, NULL, NULL, 1799181577.4255633);
INSERT INTO axil.runs VALUES (3, 1799181577.4556937, NULL, 1799181585.511573, 5, NULL, 'ce667c1a-14f1-6667-2579-0a2356b08798', NULL, 'compensating', 'checkout', 'compensating', 'running', '97cc767d8b18', NULL, NULL, NULL, NULL, 1799181577.4556937);
INSERT INTO axil.runs VALUES (7, 1799181577.4681187, 1799181577.517793, NULL, 6, NULL, 'ce667c1a-14f1-6667-2579-0a2356b08798', NULL, 'compensated', 'checkout', 'compensated', 'compensating', NULL, NULL, NULL, NULL, NULL, 1799181577.4681187);
INSERT INTO axil.runs VALUES (2, 1799181577.4363947, NULL, NULL, 7, NULL, 'ce667c1a-14f1-6667-2579-0a2356b08798', NULL, 'waiting', 'checkout', 'waiting', 'running', NULL, NULL, NULL, NULL, NULL, 1799181577.4363947);
INSERT INTO axil.runs VALUES (5, 1799181577.4626558, NULL, NULL, 6, NULL, 'ce667c1a-14f1-6667-2579-0a2356b08798', NULL, 'stuck', 'checkout', 'stuck', 'compensating', NULL, NULL, NULL, NULL, NULL, 1799181577.4626558);
INSERT INTO axil.runs VALUES (9, 1799181577.5384793, 1799181577.562915, NULL, 3, NULL, '863bd2fb-8640-a159-8404-e745f05cd3a1', NULL, 'completed:pack[0]', 'pack', 'completed', 'completed', NULL, NULL, NULL, 'completed', NULL, 1799181577.4658222);
INSERT INTO axil.runs VALUES (6, 1799181577.4657865, 1799181577.5714, NULL, 12, NULL, 'ce667c1a-14f1-6667-2579-0a2356b08798', NULL, 'completed', 'checkout', 'completed', 'waiting', NULL, NULL, NULL, NULL, NULL, 1799181577.4657865);
INSERT INTO axil.runs VALUES (10, 1799181577.5385334, 1799181577.574912, NULL, 3, NULL, '863bd2fb-8640-a159-8404-e745f05cd3a1', NULL, 'completed:pack[1]', 'pack', 'completed', 'completed', NULL, NULL, NULL, 'completed', NULL, 1799181577.4658222);
INSERT INTO axil.runs VALUES (4, 1799181577.459161, NULL, NULL, 79, 49, 'ce667c1a-14f1-6667-2579-0a2356b08798', true, 'suspended', 'checkout', 'suspended', 'running', NULL, NULL, NULL, NULL, NULL, 1799181577.459161);
INSERT INTO axil.runs VALUES (11, 1799181578.2399216, NULL, 1799181578.250971, 1, NULL, 'ce667c1a-14f1-6667-2579-0a2356b08798', NULL, 'encrypted', 'checkout', 'pending', NULL, NULL, NULL, NULL, NULL, NULL, 1799181578.2399216);
INSERT INTO axil.subscriptions VALUES ('paid', '/Ledger.record', 1799181577.3750675);
SELECT pg_catalog.setval('axil.dead_letters_n_seq', 1, true);
SELECT pg_catalog.setval('axil.lines_ticket_seq', 73, true);
SELECT pg_catalog.setval('axil.messages_n_seq', 2, true);
SELECT pg_catalog.setval('axil.outbox_n_seq', 5, true);
SELECT pg_catalog.setval('axil.run_numbers', 11, true);
ALTER TABLE ONLY axil.axil_versions
    ADD CONSTRAINT axil_versions_pkey PRIMARY KEY (version);
ALTER TABLE ONLY axil.dead_letters
    ADD CONSTRAINT dead_letters_pkey PRIMARY KEY (n);
ALTER TABLE ONLY axil.graphs
    ADD CONSTRAINT graphs_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY axil.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (run, version);
ALTER TABLE ONLY axil.lines
    ADD CONSTRAINT lines_pkey PRIMARY KEY (id);
ALTER TABLE ONLY axil.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY axil.message_lines
    ADD CONSTRAINT message_lines_pkey PRIMARY KEY (line);
ALTER TABLE ONLY axil.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (n);
ALTER TABLE ONLY axil.messaging_schema
    ADD CONSTRAINT messaging_schema_pkey PRIMARY KEY (version);
ALTER TABLE ONLY axil.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (n);
ALTER TABLE ONLY axil.purged
    ADD CONSTRAINT purged_pkey PRIMARY KEY (id, stamp);
ALTER TABLE ONLY axil.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY axil.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (type, queue);
CREATE INDEX axil_dead_letters_queue ON axil.dead_letters USING btree (queue, n);
CREATE INDEX axil_marks_expires ON axil.marks USING btree (expires) WHERE (expires IS NOT NULL);
CREATE INDEX axil_marks_run ON axil.marks USING btree (run) WHERE (run IS NOT NULL);
CREATE INDEX axil_message_lines_due ON axil.message_lines USING btree (queue, due);
CREATE INDEX axil_messages_line ON axil.messages USING btree (line, n);
CREATE INDEX axil_outbox_state ON axil.outbox USING btree (state, n);
CREATE INDEX journal_feed ON axil.journal USING btree (xid);
CREATE INDEX lines_order ON axil.lines USING btree (key, ticket);
CREATE INDEX purged_started ON axil.purged USING btree (started_at);
CREATE INDEX runs_blocked ON axil.runs USING btree (started_at, n) WHERE (blocked IS NOT NULL);
CREATE INDEX runs_due ON axil.runs USING btree (saga, due) WHERE (due IS NOT NULL);
CREATE INDEX runs_ended ON axil.runs USING btree (ended_at) WHERE (ended_at IS NOT NULL);
CREATE INDEX runs_failing ON axil.runs USING btree (started_at, n) WHERE failing;
CREATE INDEX runs_listing ON axil.runs USING btree (status, saga, started_at, n);
CREATE INDEX runs_root ON axil.runs USING btree (root) WHERE (root IS NOT NULL);
CREATE INDEX runs_unconfirmed ON axil.runs USING btree (started_at, n) WHERE unconfirmed;
