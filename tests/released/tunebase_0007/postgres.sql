SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.changes (
    id bigint NOT NULL,
    problem_id bigint NOT NULL,
    environment_id bigint NOT NULL,
    run_id bigint,
    is_removal boolean
);
CREATE SEQUENCE public.changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.changes_id_seq OWNED BY public.changes.id;
CREATE TABLE public.config_runs (
    block bigint NOT NULL,
    run_id bigint NOT NULL,
    bits bigint NOT NULL
);
CREATE TABLE public.config_summaries (
    problem_id bigint NOT NULL,
    environment_id bigint NOT NULL,
    config_id bigint NOT NULL,
    config_hash text NOT NULL,
    role text NOT NULL,
    latency_ms double precision,
    ranked_ms double precision,
    hosts bigint NOT NULL,
    standing text NOT NULL,
    tallies text NOT NULL
);
CREATE TABLE public.configs (
    id bigint NOT NULL,
    digest text NOT NULL,
    config text NOT NULL,
    members text NOT NULL
);
CREATE SEQUENCE public.configs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.configs_id_seq OWNED BY public.configs.id;
CREATE TABLE public.environments (
    id bigint NOT NULL,
    digest text NOT NULL,
    label text NOT NULL,
    device text,
    device_identity text,
    versions text NOT NULL,
    timing text NOT NULL
);
CREATE SEQUENCE public.environments_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.environments_id_seq OWNED BY public.environments.id;
CREATE TABLE public.exclusions (
    id bigint NOT NULL,
    host text,
    run_uuid text,
    since_us bigint,
    before_us bigint,
    reason text,
    made_us bigint NOT NULL,
    token_name text,
    CONSTRAINT of_a_host_or_a_run CHECK (((host IS NULL) <> (run_uuid IS NULL)))
);
CREATE SEQUENCE public.exclusions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.exclusions_id_seq OWNED BY public.exclusions.id;
CREATE TABLE public.exempt_runs (
    exclusion_id bigint NOT NULL,
    run_uuid text NOT NULL
);
CREATE TABLE public.kernel_bans (
    id bigint NOT NULL,
    kernel text NOT NULL,
    kernel_hash text,
    device text,
    config_id bigint NOT NULL,
    reason text,
    made_us bigint NOT NULL,
    token_name text
);
CREATE SEQUENCE public.kernel_bans_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.kernel_bans_id_seq OWNED BY public.kernel_bans.id;
CREATE TABLE public.kernels (
    id bigint NOT NULL,
    digest text NOT NULL,
    name text NOT NULL,
    hash text,
    path text,
    source text
);
CREATE SEQUENCE public.kernels_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.kernels_id_seq OWNED BY public.kernels.id;
CREATE TABLE public.key_terms (
    term bigint NOT NULL,
    problem_id bigint NOT NULL
);
CREATE TABLE public.problem_summaries (
    problem_id bigint NOT NULL,
    environment_id bigint NOT NULL,
    configs bigint NOT NULL,
    has_selected boolean NOT NULL,
    algorithms text NOT NULL,
    whole_after bigint,
    runs text
);
CREATE TABLE public.problems (
    id bigint NOT NULL,
    digest text NOT NULL,
    kernel_id bigint NOT NULL,
    key text NOT NULL,
    key_digest text,
    specialization text
);
CREATE SEQUENCE public.problems_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.problems_id_seq OWNED BY public.problems.id;
CREATE TABLE public.pruned_results (
    run_id bigint NOT NULL,
    first_seq bigint NOT NULL,
    last_seq bigint NOT NULL,
    problem_id bigint NOT NULL,
    earliest_us bigint NOT NULL,
    latest_us bigint NOT NULL,
    size bigint NOT NULL,
    outcomes bigint NOT NULL,
    excluded_outcomes bigint NOT NULL,
    excluded_ok bigint NOT NULL,
    excluded_failed bigint NOT NULL,
    last_counted_us bigint,
    record bytea NOT NULL
);
CREATE TABLE public.results (
    run_id bigint NOT NULL,
    seq bigint NOT NULL,
    problem_id bigint NOT NULL,
    config_id bigint NOT NULL,
    received_us bigint NOT NULL,
    measured_us bigint,
    latency_ms double precision,
    spread_ms double precision,
    samples bigint,
    compile_s double precision,
    registers bigint,
    spills bigint,
    shared_bytes bigint,
    generation bigint,
    elapsed_s double precision,
    checked boolean,
    status text NOT NULL,
    stage text NOT NULL,
    baseline text,
    source_status text,
    error text,
    facts text,
    CONSTRAINT only_ok_has_a_latency CHECK (((status = 'ok'::text) = (latency_ms IS NOT NULL)))
);
CREATE TABLE public.rulings (
    problem_id bigint NOT NULL,
    environment_id bigint NOT NULL,
    config_id bigint NOT NULL,
    ruling text NOT NULL,
    reason text,
    made_us bigint NOT NULL,
    overridden_by text,
    token_name text
);
CREATE TABLE public.run_problems (
    run_id bigint NOT NULL,
    problem_id bigint NOT NULL,
    kernel_id bigint NOT NULL,
    outcomes bigint NOT NULL,
    ok bigint NOT NULL,
    failed bigint NOT NULL,
    last_received_us bigint NOT NULL,
    earliest_us bigint DEFAULT 0 NOT NULL,
    latest_us bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.runs (
    id bigint NOT NULL,
    uuid text NOT NULL,
    environment_id bigint NOT NULL,
    received_us bigint NOT NULL,
    described_as text NOT NULL,
    host text,
    tuner text,
    algorithm text,
    model text,
    run_group text,
    shard text,
    origin text,
    started_us bigint,
    finished_us bigint,
    tag_members text,
    device text,
    versions text,
    timing text,
    tags text,
    facts text,
    search_space text,
    token_name text,
    pruned bigint,
    last_pruned_seq bigint
);
CREATE SEQUENCE public.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;
CREATE TABLE public.searches (
    id bigint NOT NULL,
    uuid text NOT NULL,
    reported_us bigint NOT NULL,
    run_group text,
    model text,
    tags text,
    host text,
    tuner text,
    device text,
    device_identity text,
    versions text,
    kernel text NOT NULL,
    kernel_hash text,
    key text NOT NULL,
    specialization text,
    problem_digest text NOT NULL,
    outcome text NOT NULL,
    detail text,
    reason text,
    config text,
    latency_ms double precision,
    configs bigint NOT NULL,
    spent_s double precision,
    saved_s double precision,
    full_s double precision
);
CREATE SEQUENCE public.searches_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.searches_id_seq OWNED BY public.searches.id;
CREATE TABLE public.secrets (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.tokens (
    id bigint NOT NULL,
    digest text NOT NULL,
    name text NOT NULL,
    scopes text NOT NULL,
    created_us bigint NOT NULL,
    revoked_us bigint
);
CREATE SEQUENCE public.tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.tokens_id_seq OWNED BY public.tokens.id;
CREATE TABLE public.winners (
    problem_id bigint NOT NULL,
    environment_id bigint NOT NULL,
    config_id bigint NOT NULL,
    latency_ms double precision,
    spread_ms double precision,
    baseline_ms double precision,
    samples bigint,
    runs bigint NOT NULL,
    hosts bigint NOT NULL,
    configs bigint NOT NULL,
    checked boolean,
    confirmed boolean NOT NULL,
    pinned boolean NOT NULL,
    speedup double precision,
    ties text NOT NULL
);
CREATE VIEW public.v_best AS
 SELECT k.name AS kernel,
    k.hash AS kernel_hash,
    (p.key)::jsonb AS key,
    e.device,
    e.label AS environment,
    (e.versions)::jsonb AS versions,
    (e.timing)::jsonb AS timing,
    (c.config)::jsonb AS config,
    c.digest AS config_hash,
    w.latency_ms,
    w.spread_ms,
    w.baseline_ms,
    w.samples,
    w.runs,
    w.hosts,
    w.configs,
    w.checked,
    w.confirmed,
    w.pinned,
    w.speedup,
    (w.ties)::jsonb AS ties,
    (p.specialization)::jsonb AS specialization,
    ( SELECT min(pin.digest) AS min
           FROM (public.rulings r
             JOIN public.configs pin ON ((pin.id = r.config_id)))
          WHERE ((r.problem_id = w.problem_id) AND (r.environment_id = w.environment_id) AND (r.overridden_by IS NOT NULL))) AS overridden_pin
   FROM ((((public.winners w
     JOIN public.problems p ON ((p.id = w.problem_id)))
     JOIN public.kernels k ON ((k.id = p.kernel_id)))
     JOIN public.environments e ON ((e.id = w.environment_id)))
     JOIN public.configs c ON ((c.id = w.config_id)));
CREATE VIEW public.v_exclusions AS
 SELECT x.host,
    x.run_uuid AS run_id,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((x.since_us)::double precision * '00:00:00.000001'::interval)) AS since,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((x.before_us)::double precision * '00:00:00.000001'::interval)) AS before,
    ( SELECT COALESCE(jsonb_agg(s.run_uuid ORDER BY s.run_uuid), '[]'::jsonb) AS "coalesce"
           FROM public.exempt_runs s
          WHERE (s.exclusion_id = x.id)) AS except_runs,
    x.reason,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((x.made_us)::double precision * '00:00:00.000001'::interval)) AS made_at,
    x.token_name
   FROM public.exclusions x;
CREATE VIEW public.v_kernels AS
 SELECT k.name AS kernel,
    k.hash AS kernel_hash,
    k.path AS kernel_path,
    ( SELECT count(DISTINCT c.problem_id) AS count
           FROM public.run_problems c
          WHERE (c.kernel_id = k.id)) AS problems,
    ( SELECT count(DISTINCT c.run_id) AS count
           FROM public.run_problems c
          WHERE (c.kernel_id = k.id)) AS runs,
    ( SELECT (sum(c.ok))::bigint AS sum
           FROM public.run_problems c
          WHERE (c.kernel_id = k.id)) AS ok,
    ( SELECT (sum(c.failed))::bigint AS sum
           FROM public.run_problems c
          WHERE (c.kernel_id = k.id)) AS failed,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((( SELECT max(c.last_received_us) AS max
           FROM public.run_problems c
          WHERE (c.kernel_id = k.id)))::double precision * '00:00:00.000001'::interval)) AS last_received_at,
    k.source AS kernel_source
   FROM public.kernels k
  WHERE (EXISTS ( SELECT 1
           FROM public.run_problems c
          WHERE (c.kernel_id = k.id)));
CREATE VIEW public.v_results AS
 SELECT u.uuid AS run_id,
    r.seq,
    u.host,
    e.device,
    e.label AS environment,
    u.tuner,
    u.model,
    k.name AS kernel,
    k.hash AS kernel_hash,
    k.path AS kernel_path,
    (p.key)::jsonb AS key,
    (c.config)::jsonb AS config,
    c.digest AS config_hash,
    r.status,
    r.latency_ms,
    r.spread_ms,
    r.samples,
    r.stage,
    r.checked,
    r.baseline,
    r.error,
    r.source_status,
    r.compile_s,
    r.registers,
    r.spills,
    r.shared_bytes,
    r.generation,
    r.elapsed_s,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((r.measured_us)::double precision * '00:00:00.000001'::interval)) AS measured_at,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((r.received_us)::double precision * '00:00:00.000001'::interval)) AS received_at,
    (r.facts)::jsonb AS facts,
    (p.specialization)::jsonb AS specialization,
    u.algorithm,
        CASE
            WHEN (EXISTS ( SELECT 1
               FROM public.exclusions)) THEN (EXISTS ( SELECT 1
               FROM public.exclusions x
              WHERE (((x.host = u.host) OR (x.run_uuid = u.uuid)) AND (NOT (EXISTS ( SELECT 1
                       FROM public.exempt_runs s
                      WHERE ((s.exclusion_id = x.id) AND (s.run_uuid = u.uuid))))) AND ((x.since_us IS NULL) OR (COALESCE(r.measured_us, r.received_us) >= x.since_us)) AND ((x.before_us IS NULL) OR (COALESCE(r.measured_us, r.received_us) < x.before_us)))))
            ELSE false
        END AS excluded
   FROM (((((public.results r
     LEFT JOIN public.runs u ON ((u.id = r.run_id)))
     LEFT JOIN public.environments e ON ((e.id = u.environment_id)))
     LEFT JOIN public.problems p ON ((p.id = r.problem_id)))
     LEFT JOIN public.kernels k ON ((k.id = p.kernel_id)))
     LEFT JOIN public.configs c ON ((c.id = r.config_id)))
  WHERE ((r.status <> 'unfinished'::text) OR (NOT (EXISTS ( SELECT 1
           FROM public.results later
          WHERE ((later.problem_id = r.problem_id) AND (later.run_id = r.run_id) AND (later.seq > r.seq) AND (later.config_id = r.config_id) AND (later.status <> 'unfinished'::text))))));
CREATE VIEW public.v_rulings AS
 SELECT k.name AS kernel,
    k.hash AS kernel_hash,
    (p.key)::jsonb AS key,
    e.device,
    e.label AS environment,
    (c.config)::jsonb AS config,
    c.digest AS config_hash,
    r.ruling,
    r.reason,
    r.overridden_by,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((r.made_us)::double precision * '00:00:00.000001'::interval)) AS made_at,
    (p.specialization)::jsonb AS specialization,
    r.token_name
   FROM ((((public.rulings r
     JOIN public.problems p ON ((p.id = r.problem_id)))
     JOIN public.kernels k ON ((k.id = p.kernel_id)))
     JOIN public.environments e ON ((e.id = r.environment_id)))
     JOIN public.configs c ON ((c.id = r.config_id)))
UNION ALL
 SELECT b.kernel,
    b.kernel_hash,
    NULL::jsonb AS key,
    b.device,
    NULL::text AS environment,
    (c.config)::jsonb AS config,
    c.digest AS config_hash,
    'ban'::text AS ruling,
    b.reason,
    NULL::text AS overridden_by,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((b.made_us)::double precision * '00:00:00.000001'::interval)) AS made_at,
    NULL::jsonb AS specialization,
    b.token_name
   FROM (public.kernel_bans b
     JOIN public.configs c ON ((c.id = b.config_id)));
CREATE VIEW public.v_runs AS
 SELECT u.uuid AS run_id,
    u.host,
    e.device,
    e.label AS environment,
    u.tuner,
    u.algorithm,
    u.model,
    u.run_group,
    u.shard,
    u.origin,
    (u.device)::jsonb AS gpu,
    (u.versions)::jsonb AS versions,
    (u.timing)::jsonb AS timing,
    (u.tags)::jsonb AS tags,
    (u.facts)::jsonb AS facts,
    (u.search_space)::jsonb AS search_space,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((u.started_us)::double precision * '00:00:00.000001'::interval)) AS started_at,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((u.finished_us)::double precision * '00:00:00.000001'::interval)) AS finished_at,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((COALESCE(( SELECT max(c.last_received_us) AS max
           FROM public.run_problems c
          WHERE (c.run_id = u.id)), u.received_us))::double precision * '00:00:00.000001'::interval)) AS last_received_at,
    (( SELECT (COALESCE(sum(c.outcomes), (0)::numeric))::bigint AS "coalesce"
           FROM public.run_problems c
          WHERE (c.run_id = u.id)) + ( SELECT count(*) AS count
           FROM public.results r
          WHERE ((r.run_id = u.id) AND (r.seq IN ( SELECT results.seq
                   FROM public.results
                  WHERE ((results.run_id = u.id) AND (results.status = 'unfinished'::text) AND (results.status <> 'ok'::text)))) AND (NOT (EXISTS ( SELECT 1
                   FROM public.results later
                  WHERE ((later.problem_id = r.problem_id) AND (later.run_id = r.run_id) AND (later.seq > r.seq) AND (later.config_id = r.config_id) AND (later.status <> 'unfinished'::text)))))))) AS results,
    ( SELECT (COALESCE(sum(c.ok), (0)::numeric))::bigint AS "coalesce"
           FROM public.run_problems c
          WHERE (c.run_id = u.id)) AS ok,
    ( SELECT (COALESCE(sum(c.failed), (0)::numeric))::bigint AS "coalesce"
           FROM public.run_problems c
          WHERE (c.run_id = u.id)) AS failed,
    ( SELECT count(*) AS count
           FROM public.run_problems c
          WHERE (c.run_id = u.id)) AS problems,
    ( SELECT count(DISTINCT k.name) AS count
           FROM public.run_problems c,
            public.kernels k
          WHERE ((c.run_id = u.id) AND (c.kernel_id = k.id))) AS kernels,
    ( SELECT
                CASE
                    WHEN (min(k.name) = max(k.name)) THEN min(k.name)
                    ELSE NULL::text
                END AS "case"
           FROM public.run_problems c,
            public.kernels k
          WHERE ((c.run_id = u.id) AND (c.kernel_id = k.id))) AS kernel,
    u.token_name,
        CASE
            WHEN ((EXISTS ( SELECT 1
               FROM public.exclusions)) AND (EXISTS ( SELECT 1
               FROM public.exclusions x
              WHERE (((x.host = u.host) OR (x.run_uuid = u.uuid)) AND (NOT (EXISTS ( SELECT 1
                       FROM public.exempt_runs s
                      WHERE ((s.exclusion_id = x.id) AND (s.run_uuid = u.uuid))))))))) THEN (( SELECT count(*) AS count
               FROM public.results r
              WHERE ((r.run_id = u.id) AND ((r.status <> 'unfinished'::text) OR (NOT (EXISTS ( SELECT 1
                       FROM public.results later
                      WHERE ((later.problem_id = r.problem_id) AND (later.run_id = r.run_id) AND (later.seq > r.seq) AND (later.config_id = r.config_id) AND (later.status <> 'unfinished'::text)))))) AND (EXISTS ( SELECT 1
                       FROM public.exclusions x
                      WHERE (((x.host = u.host) OR (x.run_uuid = u.uuid)) AND (NOT (EXISTS ( SELECT 1
                               FROM public.exempt_runs s
                              WHERE ((s.exclusion_id = x.id) AND (s.run_uuid = u.uuid))))) AND ((x.since_us IS NULL) OR (COALESCE(r.measured_us, r.received_us) >= x.since_us)) AND ((x.before_us IS NULL) OR (COALESCE(r.measured_us, r.received_us) < x.before_us))))))) + ( SELECT (COALESCE(sum(c.excluded_outcomes), (0)::numeric))::bigint AS "coalesce"
               FROM public.pruned_results c
              WHERE (c.run_id = u.id)))
            ELSE (0)::bigint
        END AS excluded_results,
    COALESCE(u.pruned, (0)::bigint) AS pruned
   FROM (public.runs u
     JOIN public.environments e ON ((e.id = u.environment_id)));
CREATE VIEW public.v_searches AS
 SELECT searches.uuid AS search_id,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((searches.reported_us)::double precision * '00:00:00.000001'::interval)) AS reported_at,
    searches.run_group,
    searches.model,
    (searches.tags)::jsonb AS tags,
    searches.host,
    searches.tuner,
    searches.device,
    (searches.versions)::jsonb AS versions,
    searches.kernel,
    searches.kernel_hash,
    (searches.key)::jsonb AS key,
    (searches.specialization)::jsonb AS specialization,
    searches.outcome,
    searches.detail,
    searches.reason,
    (searches.config)::jsonb AS config,
    searches.latency_ms,
    searches.configs,
    searches.spent_s,
    searches.saved_s
   FROM public.searches;
ALTER TABLE ONLY public.changes ALTER COLUMN id SET DEFAULT nextval('public.changes_id_seq'::regclass);
ALTER TABLE ONLY public.configs ALTER COLUMN id SET DEFAULT nextval('public.configs_id_seq'::regclass);
ALTER TABLE ONLY public.environments ALTER COLUMN id SET DEFAULT nextval('public.environments_id_seq'::regclass);
ALTER TABLE ONLY public.exclusions ALTER COLUMN id SET DEFAULT nextval('public.exclusions_id_seq'::regclass);
ALTER TABLE ONLY public.kernel_bans ALTER COLUMN id SET DEFAULT nextval('public.kernel_bans_id_seq'::regclass);
ALTER TABLE ONLY public.kernels ALTER COLUMN id SET DEFAULT nextval('public.kernels_id_seq'::regclass);
ALTER TABLE ONLY public.problems ALTER COLUMN id SET DEFAULT nextval('public.problems_id_seq'::regclass);
ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);
ALTER TABLE ONLY public.searches ALTER COLUMN id SET DEFAULT nextval('public.searches_id_seq'::regclass);
ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('tunebase_0007');
INSERT INTO public.config_runs VALUES (0, 1, 62);
INSERT INTO public.config_runs VALUES (0, 2, 8);
INSERT INTO public.configs VALUES (1, '2c61c93124afe78ef7fd8de78f29f6a6', '{"BLOCK":64}', '
"BLOCK":64
');
INSERT INTO public.configs VALUES (2, '94ec54a51cb7f4eeeb328a7f7cae304c', '{"BLOCK":8}', '
"BLOCK":8
');
INSERT INTO public.configs VALUES (3, 'b4e9f3c749dcca848a53d5d58b37f7a9', '{"BLOCK":32}', '
"BLOCK":32
');
INSERT INTO public.configs VALUES (4, 'd15fc78700726335a5d48c60b34ec1e4', '{"z":1.0,"a":[1180591620717411303424],"maxnreg":null}', '
"z":1
"a":[1180591620717411303424]
');
INSERT INTO public.configs VALUES (5, 'f78391872030906db20f7eb688839b36', '{"BLOCK":16}', '
"BLOCK":16
');
INSERT INTO public.environments VALUES (1, '0eaa9a3c216c75db689303bd019b05cb', 'NVIDIA H100 80GB HBM3, triton 3.6, median/flushed/eager', 'NVIDIA H100 80GB HBM3', 'nvidiah10080gbhbm3', '{"triton":"3.6"}', '{"statistic":"median","cache":"flushed","launch":"eager"}');
INSERT INTO public.environments VALUES (2, '5c854cc0b56a814dd3b3844bd006bd18', 'unknown device 00000000…0002, triton 3.6', NULL, NULL, '{"triton":"3.6"}', '{}');
INSERT INTO public.kernels VALUES (1, '81df5266e559af5ac4ba85f3b9a73eab', 'matmul', NULL, 'kernels.py', NULL);
INSERT INTO public.kernels VALUES (2, '8914c6006338557bb44df116fca21f67', 'softmax', '3bc7deafef37621f2695fe54fe020532', NULL, 'def softmax(): ...');
INSERT INTO public.key_terms VALUES (-3715740222922012026, 1);
INSERT INTO public.key_terms VALUES (-3715740222922012026, 2);
INSERT INTO public.problem_summaries VALUES (1, 1, 1, false, '["exhaustive"]', NULL, NULL);
INSERT INTO public.problem_summaries VALUES (2, 1, 3, false, '["exhaustive"]', NULL, NULL);
INSERT INTO public.problem_summaries VALUES (2, 2, 1, false, '[]', NULL, NULL);
INSERT INTO public.problems VALUES (1, '5cae97470e79ca4c5c69d52378c2d1d7', 2, '{"M":512}', '5cae97470e79ca4c5c69d52378c2d1d7', NULL);
INSERT INTO public.problems VALUES (2, '62aaf7f4e4d35adc866bc0b7400c2a8e', 1, '{"M":512}', '62aaf7f4e4d35adc866bc0b7400c2a8e', NULL);
INSERT INTO public.pruned_results VALUES (1, 5, 6, 2, 1767225602000000, 1767225603000000, 2, 2, 0, 0, 0, 1798781330223912, '\x01785e9bc43467122be32426e6498bf2b3d726e7e71664e6a4c6a71615e5174d5c569c5c949a9a37e9b4031703181c9874dafe018cc97c6022104e3acfc0e6eee16677a4e11c03bf93c3442037f9779679b1c6c403001829224c');
INSERT INTO public.results VALUES (1, 0, 2, 3, 1798781330223912, NULL, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', 'config', NULL, NULL, NULL);
INSERT INTO public.results VALUES (1, 1, 2, 1, 1798781330223912, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (1, 2, 2, 1, 1798781330223912, NULL, 0.30000000000000004, 0.01, 9, NULL, 64, NULL, NULL, NULL, NULL, true, 'ok', 'final', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (1, 3, 2, 4, 1798781330223912, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'crashed', 'screen', NULL, NULL, 'é
', '{"signal":11}');
INSERT INTO public.results VALUES (1, 4, 1, 1, 1798781330223912, 1767225601500000, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (2, 0, 2, 3, 1798781330251776, NULL, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', 'config', NULL, NULL, NULL);
INSERT INTO public.run_problems VALUES (1, 1, 2, 1, 1, 0, 1798781330223912, 1767225601500000, 1767225601500000);
INSERT INTO public.run_problems VALUES (1, 2, 1, 5, 3, 2, 1798781330223912, 1767225602000000, 1798781330223912);
INSERT INTO public.run_problems VALUES (2, 2, 1, 1, 1, 0, 1798781330251776, 1798781330251776, 1798781330251776);
INSERT INTO public.runs VALUES (1, '00000000-0000-0000-0000-000000000001', 1, 1798781330223912, 'b54ef12f686b04647f7b431692b4a385', 'gpu-01', 'tunebase', 'exhaustive', 'llama', 'job', NULL, NULL, 1767225600000000, NULL, '
"team":"serving"
', '{"name":"NVIDIA H100 80GB HBM3"}', '{"triton":"3.6.0"}', '{"statistic":"median","cache":"flushed","launch":"eager"}', '{"team":"serving"}', NULL, '{"size":1180591620717411303424}', NULL, 2, 6);
INSERT INTO public.runs VALUES (2, '00000000-0000-0000-0000-000000000002', 2, 1798781330251776, '0fc1afd1001f2d48be353479043c7008', 'gpu-01', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"triton":"3.6.0"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.searches VALUES (1, '00000000-0000-0000-0000-000000000003', 1798781325548773, 'job', NULL, NULL, NULL, 'triton', 'NVIDIA H100 80GB HBM3', 'nvidiah10080gbhbm3', NULL, 'matmul', NULL, '{"M":512}', NULL, '62aaf7f4e4d35adc866bc0b7400c2a8e', 'tuned', NULL, NULL, NULL, NULL, 2, 1.5, 0, 1.5);
INSERT INTO public.tokens VALUES (1, '7924ae0d421e53a9d3f5190e9450870e230737ac460bed11f5c1ac0f6308f008', 'write+read', 'write,read', 1798781330523651, NULL);
INSERT INTO public.winners VALUES (1, 1, 1, 1, NULL, NULL, NULL, 1, 1, 1, NULL, false, false, NULL, '[]');
INSERT INTO public.winners VALUES (2, 1, 1, 0.30000000000000004, 0.01, NULL, 9, 1, 1, 3, true, true, false, NULL, '[]');
INSERT INTO public.winners VALUES (2, 2, 3, 2, NULL, 2, NULL, 1, 1, 1, NULL, false, false, 1, '[]');
SELECT pg_catalog.setval('public.changes_id_seq', 1, false);
SELECT pg_catalog.setval('public.configs_id_seq', 5, true);
SELECT pg_catalog.setval('public.environments_id_seq', 2, true);
SELECT pg_catalog.setval('public.exclusions_id_seq', 1, false);
SELECT pg_catalog.setval('public.kernel_bans_id_seq', 1, false);
SELECT pg_catalog.setval('public.kernels_id_seq', 2, true);
SELECT pg_catalog.setval('public.problems_id_seq', 2, true);
SELECT pg_catalog.setval('public.runs_id_seq', 2, true);
SELECT pg_catalog.setval('public.searches_id_seq', 1, true);
SELECT pg_catalog.setval('public.tokens_id_seq', 1, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.config_runs
    ADD CONSTRAINT config_runs_pkey PRIMARY KEY (block, run_id);
ALTER TABLE ONLY public.config_summaries
    ADD CONSTRAINT config_summaries_pkey PRIMARY KEY (problem_id, environment_id, config_id);
ALTER TABLE ONLY public.configs
    ADD CONSTRAINT configs_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.configs
    ADD CONSTRAINT configs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.environments
    ADD CONSTRAINT environments_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.environments
    ADD CONSTRAINT environments_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.exclusions
    ADD CONSTRAINT exclusions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.exempt_runs
    ADD CONSTRAINT exempt_runs_pkey PRIMARY KEY (exclusion_id, run_uuid);
ALTER TABLE ONLY public.kernel_bans
    ADD CONSTRAINT kernel_bans_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.kernels
    ADD CONSTRAINT kernels_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.kernels
    ADD CONSTRAINT kernels_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.key_terms
    ADD CONSTRAINT key_terms_pkey PRIMARY KEY (term, problem_id);
ALTER TABLE ONLY public.problem_summaries
    ADD CONSTRAINT problem_summaries_pkey PRIMARY KEY (problem_id, environment_id);
ALTER TABLE ONLY public.problems
    ADD CONSTRAINT problems_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.problems
    ADD CONSTRAINT problems_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pruned_results
    ADD CONSTRAINT pruned_results_pkey PRIMARY KEY (run_id, first_seq);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT results_pkey PRIMARY KEY (run_id, seq);
ALTER TABLE ONLY public.rulings
    ADD CONSTRAINT rulings_pkey PRIMARY KEY (problem_id, environment_id, config_id);
ALTER TABLE ONLY public.run_problems
    ADD CONSTRAINT run_problems_pkey PRIMARY KEY (run_id, problem_id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_uuid_key UNIQUE (uuid);
ALTER TABLE ONLY public.searches
    ADD CONSTRAINT searches_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.searches
    ADD CONSTRAINT searches_uuid_key UNIQUE (uuid);
ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.winners
    ADD CONSTRAINT winners_pkey PRIMARY KEY (problem_id, environment_id);
CREATE INDEX ix_changes_problem ON public.changes USING btree (problem_id, environment_id);
CREATE INDEX ix_config_summaries_rank ON public.config_summaries USING btree (problem_id, environment_id, role, ranked_ms, config_hash);
CREATE INDEX ix_exclusions_host ON public.exclusions USING btree (host);
CREATE INDEX ix_exclusions_run_uuid ON public.exclusions USING btree (run_uuid);
CREATE INDEX ix_kernel_bans_kernel ON public.kernel_bans USING btree (kernel);
CREATE INDEX ix_kernels_hash ON public.kernels USING btree (hash);
CREATE INDEX ix_kernels_name ON public.kernels USING btree (name);
CREATE INDEX ix_problems_kernel ON public.problems USING btree (kernel_id, id);
CREATE INDEX ix_problems_key ON public.problems USING btree (key_digest);
CREATE INDEX ix_pruned_results_problem ON public.pruned_results USING btree (problem_id, run_id);
CREATE INDEX ix_results_not_ok ON public.results USING btree (status, run_id, seq) WHERE (status <> 'ok'::text);
CREATE INDEX ix_results_not_screen ON public.results USING btree (stage, run_id, seq) WHERE (stage <> 'screen'::text);
CREATE INDEX ix_results_problem ON public.results USING btree (problem_id, run_id, seq);
CREATE INDEX ix_run_problems_kernel ON public.run_problems USING btree (kernel_id, run_id);
CREATE INDEX ix_run_problems_problem ON public.run_problems USING btree (problem_id, run_id);
CREATE INDEX ix_runs_environment ON public.runs USING btree (environment_id, id);
CREATE INDEX ix_runs_group ON public.runs USING btree (run_group, id);
CREATE INDEX ix_runs_host ON public.runs USING btree (host, id);
CREATE INDEX ix_runs_model ON public.runs USING btree (model, id);
CREATE INDEX ix_searches_full ON public.searches USING btree (problem_digest, device_identity, id) WHERE (full_s IS NOT NULL);
CREATE INDEX ix_searches_full_of_kernel ON public.searches USING btree (kernel, device_identity, id) WHERE (full_s IS NOT NULL);
CREATE INDEX ix_searches_group ON public.searches USING btree (run_group, id);
CREATE INDEX ix_searches_host ON public.searches USING btree (host, id);
CREATE INDEX ix_searches_kernel ON public.searches USING btree (kernel, id);
CREATE INDEX ix_searches_model ON public.searches USING btree (model, id);
CREATE INDEX ix_searches_reported_us ON public.searches USING btree (reported_us);
ALTER TABLE ONLY public.exempt_runs
    ADD CONSTRAINT exempt_runs_exclusion_id_fkey FOREIGN KEY (exclusion_id) REFERENCES public.exclusions(id);
ALTER TABLE ONLY public.kernel_bans
    ADD CONSTRAINT kernel_bans_config_id_fkey FOREIGN KEY (config_id) REFERENCES public.configs(id);
ALTER TABLE ONLY public.key_terms
    ADD CONSTRAINT key_terms_problem_id_fkey FOREIGN KEY (problem_id) REFERENCES public.problems(id);
ALTER TABLE ONLY public.problems
    ADD CONSTRAINT problems_kernel_id_fkey FOREIGN KEY (kernel_id) REFERENCES public.kernels(id);
ALTER TABLE ONLY public.rulings
    ADD CONSTRAINT rulings_config_id_fkey FOREIGN KEY (config_id) REFERENCES public.configs(id);
ALTER TABLE ONLY public.rulings
    ADD CONSTRAINT rulings_environment_id_fkey FOREIGN KEY (environment_id) REFERENCES public.environments(id);
ALTER TABLE ONLY public.rulings
    ADD CONSTRAINT rulings_problem_id_fkey FOREIGN KEY (problem_id) REFERENCES public.problems(id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_environment_id_fkey FOREIGN KEY (environment_id) REFERENCES public.environments(id);
ALTER TABLE ONLY public.winners
    ADD CONSTRAINT winners_config_id_fkey FOREIGN KEY (config_id) REFERENCES public.configs(id);
ALTER TABLE ONLY public.winners
    ADD CONSTRAINT winners_environment_id_fkey FOREIGN KEY (environment_id) REFERENCES public.environments(id);
ALTER TABLE ONLY public.winners
    ADD CONSTRAINT winners_problem_id_fkey FOREIGN KEY (problem_id) REFERENCES public.problems(id);
