SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.changes (
    id bigint NOT NULL,
    problem_id bigint NOT NULL,
    environment_id bigint NOT NULL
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
CREATE TABLE public.problems (
    id bigint NOT NULL,
    digest text NOT NULL,
    kernel_id bigint NOT NULL,
    key text NOT NULL
);
CREATE SEQUENCE public.problems_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.problems_id_seq OWNED BY public.problems.id;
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
    made_us bigint NOT NULL
);
CREATE TABLE public.run_problems (
    run_id bigint NOT NULL,
    problem_id bigint NOT NULL,
    kernel_id bigint NOT NULL,
    outcomes bigint NOT NULL,
    ok bigint NOT NULL,
    failed bigint NOT NULL,
    last_received_us bigint NOT NULL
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
    search_space text
);
CREATE SEQUENCE public.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;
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
    (w.ties)::jsonb AS ties
   FROM ((((public.winners w
     JOIN public.problems p ON ((p.id = w.problem_id)))
     JOIN public.kernels k ON ((k.id = p.kernel_id)))
     JOIN public.environments e ON ((e.id = w.environment_id)))
     JOIN public.configs c ON ((c.id = w.config_id)));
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
    (r.facts)::jsonb AS facts
   FROM (((((public.results r
     LEFT JOIN public.runs u ON ((u.id = r.run_id)))
     LEFT JOIN public.environments e ON ((e.id = u.environment_id)))
     LEFT JOIN public.problems p ON ((p.id = r.problem_id)))
     LEFT JOIN public.kernels k ON ((k.id = p.kernel_id)))
     LEFT JOIN public.configs c ON ((c.id = r.config_id)))
  WHERE ((r.status <> 'unfinished'::text) OR (NOT (EXISTS ( SELECT 1
           FROM public.results later
          WHERE ((later.problem_id = r.problem_id) AND (later.run_id = r.run_id) AND (later.seq > r.seq) AND (later.config_id = r.config_id) AND (later.status <> 'unfinished'::text))))));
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
          WHERE ((c.run_id = u.id) AND (c.kernel_id = k.id))) AS kernel
   FROM (public.runs u
     JOIN public.environments e ON ((e.id = u.environment_id)));
ALTER TABLE ONLY public.changes ALTER COLUMN id SET DEFAULT nextval('public.changes_id_seq'::regclass);
ALTER TABLE ONLY public.configs ALTER COLUMN id SET DEFAULT nextval('public.configs_id_seq'::regclass);
ALTER TABLE ONLY public.environments ALTER COLUMN id SET DEFAULT nextval('public.environments_id_seq'::regclass);
ALTER TABLE ONLY public.kernels ALTER COLUMN id SET DEFAULT nextval('public.kernels_id_seq'::regclass);
ALTER TABLE ONLY public.problems ALTER COLUMN id SET DEFAULT nextval('public.problems_id_seq'::regclass);
ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);
ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('tunebase_0001');
INSERT INTO public.config_runs VALUES (0, 1, 62);
INSERT INTO public.config_runs VALUES (0, 2, 62);
INSERT INTO public.config_runs VALUES (0, 3, 58);
INSERT INTO public.config_runs VALUES (0, 4, 62);
INSERT INTO public.config_runs VALUES (0, 5, 58);
INSERT INTO public.config_runs VALUES (0, 6, 58);
INSERT INTO public.config_runs VALUES (0, 7, 58);
INSERT INTO public.config_runs VALUES (0, 8, 114);
INSERT INTO public.config_runs VALUES (0, 9, 62);
INSERT INTO public.config_runs VALUES (0, 10, 62);
INSERT INTO public.config_runs VALUES (0, 11, 58);
INSERT INTO public.config_runs VALUES (0, 12, 122);
INSERT INTO public.config_runs VALUES (0, 13, 50);
INSERT INTO public.config_runs VALUES (0, 14, 42);
INSERT INTO public.config_runs VALUES (0, 15, 58);
INSERT INTO public.config_runs VALUES (0, 16, 58);
INSERT INTO public.config_runs VALUES (0, 17, 448);
INSERT INTO public.config_runs VALUES (0, 18, 320);
INSERT INTO public.configs VALUES (1, 'a2deb77c86fbd521380f1010f37ff217', '{"BLOCK":7}', '
"BLOCK":7
');
INSERT INTO public.configs VALUES (2, 'ab5d2c89fed718b9cccbbff9651dd802', '{"BLOCK":128}', '
"BLOCK":128
');
INSERT INTO public.configs VALUES (3, 'b4e9f3c749dcca848a53d5d58b37f7a9', '{"BLOCK":32}', '
"BLOCK":32
');
INSERT INTO public.configs VALUES (4, 'f78391872030906db20f7eb688839b36', '{"BLOCK":16}', '
"BLOCK":16
');
INSERT INTO public.configs VALUES (5, 'fab4a6c42ef25a8838802f81eba2fb4e', '{"BLOCK":9}', '
"BLOCK":9
');
INSERT INTO public.configs VALUES (6, '2c61c93124afe78ef7fd8de78f29f6a6', '{"BLOCK":64}', '
"BLOCK":64
');
INSERT INTO public.configs VALUES (7, '3852c3e765af4565da83780b36913db5', '{"BLOCK":64,"ALLOW_TF32":true}', '
"BLOCK":64
"ALLOW_TF32":true
');
INSERT INTO public.configs VALUES (8, '443f3f0c5967d7516ea877662fd3349f', '{"BLOCK":0}', '
"BLOCK":0
');
INSERT INTO public.environments VALUES (1, 'a11c3b8f923c4904e4197897f19db767', 'NVIDIA H100 80GB HBM3, triton 3.6', 'NVIDIA H100 80GB HBM3', 'nvidiah10080gbhbm3', '{"triton":"3.6"}', '{}');
INSERT INTO public.environments VALUES (2, '97f5783f4a9f1b61e984a036e43c2402', 'AMD Radeon Graphics, triton 3.6', 'AMD Radeon Graphics', 'amdradeongraphics', '{"triton":"3.6"}', '{}');
INSERT INTO public.environments VALUES (3, 'b70620a7dd19c700729a64d8bc4b76a6', 'NVIDIA H100 80GB HBM3', 'NVIDIA H100 80GB HBM3', 'nvidiah10080gbhbm3', '{}', '{}');
INSERT INTO public.environments VALUES (4, 'adb7d1ec69a1a1456e90badc375394c7', 'unknown device 7365d029…fb32', NULL, NULL, '{}', '{}');
INSERT INTO public.environments VALUES (5, '53ee34867e43dd2723d6066aa2560309', 'NVIDIA H100 80GB HBM3, helion 1.0', 'NVIDIA H100 80GB HBM3', 'nvidiah10080gbhbm3', '{"helion":"1.0"}', '{}');
INSERT INTO public.kernels VALUES (1, '7f9f35af5a0a201f427b8edde03b7848', 'scan', NULL, NULL, NULL);
INSERT INTO public.kernels VALUES (2, '1e251261b59b1024f08f5d16feb20c94', 'norm', NULL, NULL, NULL);
INSERT INTO public.kernels VALUES (3, '4b8b1bbd44b429d0f22d372e63e36f45', 'pinned', NULL, NULL, NULL);
INSERT INTO public.kernels VALUES (4, '8bf918a4ac2d67b3b97dcdd38358885c', 'gemm', NULL, NULL, NULL);
INSERT INTO public.kernels VALUES (5, '8546211123635f9bf9ccdc4d7aa3dd99', 'tile', NULL, NULL, NULL);
INSERT INTO public.kernels VALUES (6, '5e8373715001725fd38591e62c0aefe1', 'nowhere', NULL, NULL, NULL);
INSERT INTO public.kernels VALUES (7, 'a0821459b0a6fbe76e96b94c6cbd56ee', 'add', NULL, NULL, NULL);
INSERT INTO public.kernels VALUES (8, '9ccbb32dcdce548829ea79b84ae44256', 'mm', NULL, NULL, NULL);
INSERT INTO public.kernels VALUES (9, 'dc002f21d975675199a55cc76885ae93', 'small_mm', NULL, NULL, NULL);
INSERT INTO public.key_terms VALUES (-8423436905656376167, 8);
INSERT INTO public.key_terms VALUES (-8226161384204092470, 9);
INSERT INTO public.key_terms VALUES (-6004974456537358162, 8);
INSERT INTO public.key_terms VALUES (-6004974456537358162, 9);
INSERT INTO public.key_terms VALUES (-4044772565254937969, 9);
INSERT INTO public.key_terms VALUES (-3715740222922012026, 1);
INSERT INTO public.key_terms VALUES (-3715740222922012026, 2);
INSERT INTO public.key_terms VALUES (-3715740222922012026, 3);
INSERT INTO public.key_terms VALUES (-3715740222922012026, 4);
INSERT INTO public.key_terms VALUES (-3715740222922012026, 5);
INSERT INTO public.key_terms VALUES (-3715740222922012026, 6);
INSERT INTO public.key_terms VALUES (-3715740222922012026, 7);
INSERT INTO public.key_terms VALUES (-218611496468167574, 8);
INSERT INTO public.key_terms VALUES (5005975058657990358, 8);
INSERT INTO public.key_terms VALUES (7245369245855717548, 9);
INSERT INTO public.problems VALUES (1, 'fb1ac85dbd7b4e039af36b836d127317', 1, '{"M":512}');
INSERT INTO public.problems VALUES (2, '582281a056d95f764a33d69bb4e901b4', 2, '{"M":512}');
INSERT INTO public.problems VALUES (3, 'b513705a34124d561cf6d2373b7f37b6', 3, '{"M":512}');
INSERT INTO public.problems VALUES (4, '23e8af2384618df13135c2ca2494989f', 4, '{"M":512}');
INSERT INTO public.problems VALUES (5, '403c511b627a169ffd81998f0cb39816', 5, '{"M":512}');
INSERT INTO public.problems VALUES (6, '632a02179981f88436866764ca9c07eb', 6, '{"M":512}');
INSERT INTO public.problems VALUES (7, 'adca934d97cb57fc4b7c7b9a0ce3a419', 7, '{"M":512}');
INSERT INTO public.problems VALUES (8, '9e425fff532599d0092cd872877a33ba', 8, '{"M":1024,"N":1024,"K":1024,"dtypes":["torch.float32","torch.float32"]}');
INSERT INTO public.problems VALUES (9, 'a5f28f289cfb2f7912a0532085cee1d5', 9, '{"M":64,"N":64,"K":64,"dtypes":["torch.float32","torch.float32"]}');
INSERT INTO public.results VALUES (1, 0, 1, 4, 1798536793839260, NULL, 0.01, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (1, 1, 1, 3, 1798536793839260, NULL, 0.02, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (1, 2, 1, 2, 1798536793839260, NULL, 0.001, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (1, 10, 1, 1, 1798536793839260, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (1, 11, 1, 5, 1798536793839260, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (2, 0, 1, 4, 1798536793934994, NULL, 9, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (2, 1, 1, 3, 1798536793934994, NULL, 5, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (2, 2, 1, 2, 1798536793934994, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (2, 10, 1, 1, 1798536793934994, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (2, 11, 1, 5, 1798536793934994, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (3, 0, 1, 4, 1798536793961885, NULL, 7, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (3, 1, 1, 3, 1798536793961885, NULL, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (3, 10, 1, 1, 1798536793961885, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (3, 11, 1, 5, 1798536793961885, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (4, 0, 1, 4, 1798536793986894, NULL, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (4, 1, 1, 3, 1798536793986894, NULL, 3.5, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (4, 2, 1, 2, 1798536793986894, NULL, 0.1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (4, 10, 1, 1, 1798536793986894, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (4, 11, 1, 5, 1798536793986894, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (5, 0, 2, 4, 1798536794005914, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (5, 1, 2, 3, 1798536794005914, NULL, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (5, 10, 2, 1, 1798536794005914, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (5, 11, 2, 5, 1798536794005914, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (6, 0, 2, 4, 1798536794032823, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (6, 1, 2, 3, 1798536794032823, NULL, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (6, 10, 2, 1, 1798536794032823, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (6, 11, 2, 5, 1798536794032823, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (7, 0, 3, 4, 1798536794056942, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (7, 1, 3, 3, 1798536794056942, NULL, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (7, 10, 3, 1, 1798536794056942, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (7, 11, 3, 5, 1798536794056942, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (8, 0, 3, 4, 1798536794091158, NULL, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (8, 1, 3, 6, 1798536794091158, NULL, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (8, 10, 3, 1, 1798536794091158, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (8, 11, 3, 5, 1798536794091158, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (9, 0, 4, 4, 1798536794116935, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (9, 1, 4, 3, 1798536794116935, NULL, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (9, 2, 4, 2, 1798536794116935, NULL, 0.1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (9, 10, 4, 1, 1798536794116935, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (9, 11, 4, 5, 1798536794116935, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (10, 0, 4, 4, 1798536794158959, NULL, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (10, 1, 4, 3, 1798536794158959, NULL, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (10, 2, 4, 2, 1798536794158959, NULL, 0.1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (10, 10, 4, 1, 1798536794158959, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (10, 11, 4, 5, 1798536794158959, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (11, 0, 5, 4, 1798536794177862, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (11, 1, 5, 3, 1798536794177862, NULL, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (11, 10, 5, 1, 1798536794177862, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (11, 11, 5, 5, 1798536794177862, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (12, 0, 5, 4, 1798536794205627, NULL, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (12, 1, 5, 3, 1798536794205627, NULL, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (12, 2, 5, 6, 1798536794205627, NULL, 8, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (12, 10, 5, 1, 1798536794205627, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (12, 11, 5, 5, 1798536794205627, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (13, 0, 6, 4, 1798536794227654, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (13, 10, 6, 1, 1798536794227654, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (13, 11, 6, 5, 1798536794227654, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (14, 0, 6, 3, 1798536794280972, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (14, 10, 6, 1, 1798536794280972, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (14, 11, 6, 5, 1798536794280972, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (15, 0, 7, 4, 1798536794303258, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (15, 1, 7, 3, 1798536794303258, NULL, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (15, 10, 7, 1, 1798536794303258, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (15, 11, 7, 5, 1798536794303258, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (16, 0, 7, 4, 1798536794334699, NULL, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (16, 1, 7, 3, 1798536794334699, NULL, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (16, 10, 7, 1, 1798536794334699, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'compile_error', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (16, 11, 7, 5, 1798536794334699, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unfinished', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (17, 0, 8, 8, 1798536794355119, NULL, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (17, 1, 8, 6, 1798536794355119, NULL, 5, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, '{"ALLOW_TF32":false}');
INSERT INTO public.results VALUES (17, 2, 8, 8, 1798536794355119, NULL, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (17, 3, 8, 7, 1798536794355119, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (18, 0, 9, 8, 1798536794379205, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES (18, 1, 9, 6, 1798536794379205, NULL, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'ok', 'screen', NULL, NULL, NULL, '{"ALLOW_TF32":false}');
INSERT INTO public.rulings VALUES (1, 1, 2, 'ban', 'reviewed', 1798536794441599);
INSERT INTO public.rulings VALUES (3, 1, 3, 'pin', 'reviewed', 1798536794503243);
INSERT INTO public.rulings VALUES (4, 2, 2, 'ban', 'reviewed', 1798536794459529);
INSERT INTO public.rulings VALUES (5, 3, 6, 'pin', 'reviewed', 1798536794538410);
INSERT INTO public.run_problems VALUES (1, 1, 1, 4, 3, 1, 1798536793839260);
INSERT INTO public.run_problems VALUES (2, 1, 1, 4, 3, 1, 1798536793934994);
INSERT INTO public.run_problems VALUES (3, 1, 1, 3, 2, 1, 1798536793961885);
INSERT INTO public.run_problems VALUES (4, 1, 1, 4, 3, 1, 1798536793986894);
INSERT INTO public.run_problems VALUES (5, 2, 2, 3, 2, 1, 1798536794005914);
INSERT INTO public.run_problems VALUES (6, 2, 2, 3, 2, 1, 1798536794032823);
INSERT INTO public.run_problems VALUES (7, 3, 3, 3, 2, 1, 1798536794056942);
INSERT INTO public.run_problems VALUES (8, 3, 3, 3, 2, 1, 1798536794091158);
INSERT INTO public.run_problems VALUES (9, 4, 4, 4, 3, 1, 1798536794116935);
INSERT INTO public.run_problems VALUES (10, 4, 4, 4, 3, 1, 1798536794158959);
INSERT INTO public.run_problems VALUES (11, 5, 5, 3, 2, 1, 1798536794177862);
INSERT INTO public.run_problems VALUES (12, 5, 5, 4, 3, 1, 1798536794205627);
INSERT INTO public.run_problems VALUES (13, 6, 6, 2, 1, 1, 1798536794227654);
INSERT INTO public.run_problems VALUES (14, 6, 6, 2, 1, 1, 1798536794280972);
INSERT INTO public.run_problems VALUES (15, 7, 7, 3, 2, 1, 1798536794303258);
INSERT INTO public.run_problems VALUES (16, 7, 7, 3, 2, 1, 1798536794334699);
INSERT INTO public.run_problems VALUES (17, 8, 8, 4, 4, 0, 1798536794355119);
INSERT INTO public.run_problems VALUES (18, 9, 9, 2, 2, 0, 1798536794379205);
INSERT INTO public.runs VALUES (1, '00000000-0000-0000-0000-000000000001', 1, 1798536793839260, '7f66b4876da5d9e9ef4520d08743d359', 'gpu-01', 'triton', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"triton":"3.6.0"}', NULL, NULL, '{"arguments":{"x":[2,1],"T":1,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}', NULL);
INSERT INTO public.runs VALUES (2, '00000000-0000-0000-0000-000000000002', 1, 1798536793934994, '1899f35f8d168c14b5a320e8b8e8af50', 'gpu-01', 'triton', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"triton":"3.6.0"}', NULL, NULL, '{"arguments":{"x":[2,65536],"T":65536,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}', NULL);
INSERT INTO public.runs VALUES (3, '00000000-0000-0000-0000-000000000003', 1, 1798536793961885, '2f54e5e49796885cbd2c7500cccaef72', 'gpu-01', 'triton', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"triton":"3.6.0"}', NULL, NULL, '{"arguments":{"x":[2,40000],"T":40000,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}', NULL);
INSERT INTO public.runs VALUES (4, '00000000-0000-0000-0000-000000000004', 1, 1798536793986894, '03ada5e04ab74612d1794abeb85a981e', 'gpu-01', 'tunebase', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"triton":"3.6.0"}', NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (5, '00000000-0000-0000-0000-000000000005', 1, 1798536794005914, 'c80ed03005a4731e45b17f76c20f66c3', 'gpu-01', 'triton', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"triton":"3.6.0"}', NULL, NULL, '{"arguments":{"x":[2,1000],"T":1000,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}', NULL);
INSERT INTO public.runs VALUES (6, '00000000-0000-0000-0000-000000000006', 1, 1798536794032823, 'f06e849fee11c4f04618a15ea04ace08', 'gpu-01', 'triton', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"triton":"3.6.0"}', NULL, NULL, '{"arguments":{"x":[2,1024],"T":1024,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}', NULL);
INSERT INTO public.runs VALUES (7, '00000000-0000-0000-0000-000000000007', 1, 1798536794056942, '3b3da108dabbc36b10d686dfb05003df', 'gpu-01', 'triton', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"triton":"3.6.0"}', NULL, NULL, '{"arguments":{"x":[2,1],"T":1,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}', NULL);
INSERT INTO public.runs VALUES (8, '00000000-0000-0000-0000-000000000008', 1, 1798536794091158, '5848995921132afb632815538f8a7067', 'gpu-01', 'triton', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"triton":"3.6.0"}', NULL, NULL, '{"arguments":{"x":[2,64],"T":64,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}', NULL);
INSERT INTO public.runs VALUES (9, '00000000-0000-0000-0000-000000000009', 2, 1798536794116935, 'f7bf6948499caef8077b0351c57372b1', 'gpu-01', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"AMD Radeon Graphics","arch":"gfx942"}', '{"triton":"3.6.0"}', NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (10, '00000000-0000-0000-0000-00000000000a', 2, 1798536794158959, 'abee783e384903021100fb8c79c99841', 'gpu-01', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"AMD Radeon Graphics","arch":"gfx950:sramecc+:xnack-"}', '{"triton":"3.6.0"}', NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (11, '00000000-0000-0000-0000-00000000000b', 3, 1798536794177862, '055b7b121baab20504b6053743a5adcf', 'gpu-01', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"TileLang":"0.1.7","python":"3.12.1"}', NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (12, '00000000-0000-0000-0000-00000000000c', 3, 1798536794205627, '0eaaac634a6607b5cd976397a43d2e92', 'gpu-01', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"tilelang":"0.2.0","driver":"580.1"}', NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (13, '00000000-0000-0000-0000-00000000000d', 4, 1798536794227654, '935399c0f56413f066669e6feca9b291', 'gpu-01', NULL, NULL, NULL, NULL, NULL, 'a file', NULL, NULL, NULL, NULL, '{"nvcc":"12.8"}', NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (14, '00000000-0000-0000-0000-00000000000e', 4, 1798536794280972, 'ac63f1b58516fee0a3c213550516a37d', 'gpu-01', NULL, NULL, NULL, NULL, NULL, 'a file', NULL, NULL, NULL, NULL, '{"nvcc":"13.0"}', NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (15, '00000000-0000-0000-0000-00000000000f', 5, 1798536794303258, 'c3920c5145da4c192cdcabd8fc07fcca', 'gpu-01', 'helion', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"helion":"1.0.0"}', NULL, NULL, '{"specialization":"dense","selected":{"BLOCK":16}}', NULL);
INSERT INTO public.runs VALUES (16, '00000000-0000-0000-0000-000000000010', 5, 1798536794334699, 'adab88e05497e0412213e07f8d3ca50b', 'gpu-01', 'helion', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"helion":"1.0.0"}', NULL, NULL, '{"specialization":"strided","selected":{"BLOCK":32}}', NULL);
INSERT INTO public.runs VALUES (17, '00000000-0000-0000-0000-000000000011', 1, 1798536794355119, '1a6c5d4bf658d8cf05cd802b9803c051', 'gpu-01', 'inductor', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"triton":"3.6.0"}', NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (18, '00000000-0000-0000-0000-000000000012', 1, 1798536794379205, 'ff0ef9171682379e6ce101d68ae56ec3', 'gpu-01', 'inductor', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"name":"NVIDIA H100 80GB HBM3"}', '{"triton":"3.6.0"}', NULL, NULL, NULL, NULL);
INSERT INTO public.winners VALUES (1, 1, 3, 3.75, 1.62, NULL, NULL, 4, 1, 3, NULL, false, false, NULL, '[]');
INSERT INTO public.winners VALUES (2, 1, 4, 1, 0, NULL, NULL, 2, 1, 2, NULL, false, false, NULL, '[]');
INSERT INTO public.winners VALUES (3, 1, 3, 2, NULL, NULL, NULL, 1, 1, 3, NULL, false, true, NULL, '[{"config":{"BLOCK":16},"config_hash":"f78391872030906db20f7eb688839b36","latency_ms":2.0}]');
INSERT INTO public.winners VALUES (4, 2, 3, 2.5, 0.5, NULL, NULL, 2, 1, 3, NULL, false, false, NULL, '[{"config":{"BLOCK":16},"config_hash":"f78391872030906db20f7eb688839b36","latency_ms":2.5}]');
INSERT INTO public.winners VALUES (5, 3, 6, 8, NULL, NULL, NULL, 1, 1, 3, NULL, false, true, NULL, '[]');
INSERT INTO public.winners VALUES (6, 4, 3, 1, NULL, NULL, NULL, 1, 1, 2, NULL, false, false, NULL, '[{"config":{"BLOCK":16},"config_hash":"f78391872030906db20f7eb688839b36","latency_ms":1.0}]');
INSERT INTO public.winners VALUES (7, 5, 3, 2.5, 0.5, NULL, NULL, 2, 1, 2, NULL, false, false, NULL, '[{"config":{"BLOCK":16},"config_hash":"f78391872030906db20f7eb688839b36","latency_ms":2.5}]');
INSERT INTO public.winners VALUES (8, 1, 7, 1, NULL, NULL, NULL, 1, 1, 3, NULL, false, false, NULL, '[]');
INSERT INTO public.winners VALUES (9, 1, 8, 1, NULL, NULL, NULL, 1, 1, 2, NULL, false, false, NULL, '[]');
SELECT pg_catalog.setval('public.changes_id_seq', 1, false);
SELECT pg_catalog.setval('public.configs_id_seq', 8, true);
SELECT pg_catalog.setval('public.environments_id_seq', 5, true);
SELECT pg_catalog.setval('public.kernels_id_seq', 9, true);
SELECT pg_catalog.setval('public.problems_id_seq', 9, true);
SELECT pg_catalog.setval('public.runs_id_seq', 18, true);
SELECT pg_catalog.setval('public.tokens_id_seq', 1, false);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.config_runs
    ADD CONSTRAINT config_runs_pkey PRIMARY KEY (block, run_id);
ALTER TABLE ONLY public.configs
    ADD CONSTRAINT configs_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.configs
    ADD CONSTRAINT configs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.environments
    ADD CONSTRAINT environments_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.environments
    ADD CONSTRAINT environments_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.kernels
    ADD CONSTRAINT kernels_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.kernels
    ADD CONSTRAINT kernels_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.key_terms
    ADD CONSTRAINT key_terms_pkey PRIMARY KEY (term, problem_id);
ALTER TABLE ONLY public.problems
    ADD CONSTRAINT problems_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.problems
    ADD CONSTRAINT problems_pkey PRIMARY KEY (id);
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
ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.winners
    ADD CONSTRAINT winners_pkey PRIMARY KEY (problem_id, environment_id);
CREATE INDEX ix_changes_problem ON public.changes USING btree (problem_id, environment_id);
CREATE INDEX ix_kernels_hash ON public.kernels USING btree (hash);
CREATE INDEX ix_kernels_name ON public.kernels USING btree (name);
CREATE INDEX ix_problems_kernel ON public.problems USING btree (kernel_id, id);
CREATE INDEX ix_results_not_ok ON public.results USING btree (status, run_id, seq) WHERE (status <> 'ok'::text);
CREATE INDEX ix_results_not_screen ON public.results USING btree (stage, run_id, seq) WHERE (stage <> 'screen'::text);
CREATE INDEX ix_results_problem ON public.results USING btree (problem_id, run_id, seq);
CREATE INDEX ix_run_problems_kernel ON public.run_problems USING btree (kernel_id, run_id);
CREATE INDEX ix_run_problems_problem ON public.run_problems USING btree (problem_id, run_id);
CREATE INDEX ix_runs_environment ON public.runs USING btree (environment_id, id);
CREATE INDEX ix_runs_group ON public.runs USING btree (run_group, id);
CREATE INDEX ix_runs_host ON public.runs USING btree (host, id);
CREATE INDEX ix_runs_model ON public.runs USING btree (model, id);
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
