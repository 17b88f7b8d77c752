BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('tunebase_0007');
CREATE TABLE changes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	problem_id BIGINT NOT NULL, 
	environment_id BIGINT NOT NULL
, run_id BIGINT, is_removal BOOLEAN);
CREATE TABLE config_runs (
	block BIGINT NOT NULL, 
	run_id BIGINT NOT NULL, 
	bits BIGINT NOT NULL, 
	PRIMARY KEY (block, run_id)
)
 WITHOUT ROWID

;
INSERT INTO "config_runs" VALUES(0,1,62);
INSERT INTO "config_runs" VALUES(0,2,8);
CREATE TABLE config_summaries (
	problem_id BIGINT NOT NULL, 
	environment_id BIGINT NOT NULL, 
	config_id BIGINT NOT NULL, 
	config_hash TEXT NOT NULL, 
	role TEXT NOT NULL, 
	latency_ms DOUBLE, 
	ranked_ms DOUBLE, 
	hosts BIGINT NOT NULL, 
	standing TEXT NOT NULL, 
	tallies TEXT NOT NULL, 
	PRIMARY KEY (problem_id, environment_id, config_id)
);
CREATE TABLE configs (
	id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	config TEXT NOT NULL, 
	members TEXT NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (digest)
);
INSERT INTO "configs" VALUES(1,'2c61c93124afe78ef7fd8de78f29f6a6','{"BLOCK":64}','
"BLOCK":64
');
INSERT INTO "configs" VALUES(2,'94ec54a51cb7f4eeeb328a7f7cae304c','{"BLOCK":8}','
"BLOCK":8
');
INSERT INTO "configs" VALUES(3,'b4e9f3c749dcca848a53d5d58b37f7a9','{"BLOCK":32}','
"BLOCK":32
');
INSERT INTO "configs" VALUES(4,'d15fc78700726335a5d48c60b34ec1e4','{"z":1.0,"a":[1180591620717411303424],"maxnreg":null}','
"z":1

"a":[1180591620717411303424]
');
INSERT INTO "configs" VALUES(5,'f78391872030906db20f7eb688839b36','{"BLOCK":16}','
"BLOCK":16
');
CREATE TABLE environments (
	id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	label TEXT NOT NULL, 
	device TEXT, 
	device_identity TEXT, 
	versions TEXT NOT NULL, 
	timing TEXT NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (digest)
);
INSERT INTO "environments" VALUES(1,'0eaa9a3c216c75db689303bd019b05cb','NVIDIA H100 80GB HBM3, triton 3.6, median/flushed/eager','NVIDIA H100 80GB HBM3','nvidiah10080gbhbm3','{"triton":"3.6"}','{"statistic":"median","cache":"flushed","launch":"eager"}');
INSERT INTO "environments" VALUES(2,'5c854cc0b56a814dd3b3844bd006bd18','unknown device 00000000…0002, triton 3.6',NULL,NULL,'{"triton":"3.6"}','{}');
CREATE TABLE exclusions (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	host TEXT, 
	run_uuid TEXT, 
	since_us BIGINT, 
	before_us BIGINT, 
	reason TEXT, 
	made_us BIGINT NOT NULL, 
	token_name TEXT, 
	CONSTRAINT of_a_host_or_a_run CHECK ((host IS NULL) <> (run_uuid IS NULL))
);
CREATE TABLE exempt_runs (
	exclusion_id BIGINT NOT NULL, 
	run_uuid TEXT NOT NULL, 
	PRIMARY KEY (exclusion_id, run_uuid), 
	FOREIGN KEY(exclusion_id) REFERENCES exclusions (id)
);
CREATE TABLE kernel_bans (
	id INTEGER NOT NULL, 
	kernel TEXT NOT NULL, 
	kernel_hash TEXT, 
	device TEXT, 
	config_id BIGINT NOT NULL, 
	reason TEXT, 
	made_us BIGINT NOT NULL, token_name TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(config_id) REFERENCES configs (id)
);
CREATE TABLE kernels (
	id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	hash TEXT, 
	path TEXT, 
	source TEXT, 
	PRIMARY KEY (id), 
	UNIQUE (digest)
);
INSERT INTO "kernels" VALUES(1,'81df5266e559af5ac4ba85f3b9a73eab','matmul',NULL,'kernels.py',NULL);
INSERT INTO "kernels" VALUES(2,'8914c6006338557bb44df116fca21f67','softmax','3bc7deafef37621f2695fe54fe020532',NULL,'def softmax(): ...');
CREATE TABLE key_terms (
	term BIGINT NOT NULL, 
	problem_id BIGINT NOT NULL, 
	PRIMARY KEY (term, problem_id), 
	FOREIGN KEY(problem_id) REFERENCES problems (id)
)
 WITHOUT ROWID

;
INSERT INTO "key_terms" VALUES(-3715740222922012026,1);
INSERT INTO "key_terms" VALUES(-3715740222922012026,2);
CREATE TABLE problem_summaries (
	problem_id BIGINT NOT NULL, 
	environment_id BIGINT NOT NULL, 
	configs BIGINT NOT NULL, 
	has_selected BOOLEAN NOT NULL, 
	algorithms TEXT NOT NULL, 
	whole_after BIGINT, 
	runs TEXT, 
	PRIMARY KEY (problem_id, environment_id)
);
INSERT INTO "problem_summaries" VALUES(1,1,1,0,'["exhaustive"]',NULL,NULL);
INSERT INTO "problem_summaries" VALUES(2,1,3,0,'["exhaustive"]',NULL,NULL);
INSERT INTO "problem_summaries" VALUES(2,2,1,0,'[]',NULL,NULL);
CREATE TABLE problems (
	id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	kernel_id BIGINT NOT NULL, 
	"key" TEXT NOT NULL, key_digest TEXT, specialization TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(kernel_id) REFERENCES kernels (id), 
	UNIQUE (digest)
);
INSERT INTO "problems" VALUES(1,'5cae97470e79ca4c5c69d52378c2d1d7',2,'{"M":512}','5cae97470e79ca4c5c69d52378c2d1d7',NULL);
INSERT INTO "problems" VALUES(2,'62aaf7f4e4d35adc866bc0b7400c2a8e',1,'{"M":512}','62aaf7f4e4d35adc866bc0b7400c2a8e',NULL);
CREATE TABLE pruned_results (
	run_id BIGINT NOT NULL, 
	first_seq BIGINT NOT NULL, 
	last_seq BIGINT NOT NULL, 
	problem_id BIGINT NOT NULL, 
	earliest_us BIGINT NOT NULL, 
	latest_us BIGINT NOT NULL, 
	size BIGINT NOT NULL, 
	outcomes BIGINT NOT NULL, 
	excluded_outcomes BIGINT NOT NULL, 
	excluded_ok BIGINT NOT NULL, 
	excluded_failed BIGINT NOT NULL, 
	last_counted_us BIGINT, 
	record BLOB NOT NULL, 
	PRIMARY KEY (run_id, first_seq)
);
INSERT INTO "pruned_results" VALUES(1,5,6,2,1767225602000000,1767225603000000,2,2,0,0,0,1798781330223912,X'01785E9BC43467122BE32426E6498BF2B3D726E7E71664E6A4C6A71615E5174D5C569C5C949A9A37E9B4031703181C9874DAFE018CC97C6022104E3ACFC0E6EEE16677A4E11C03BF93C3442037F9779679B1C6C403001829224C');
CREATE TABLE results (
	run_id BIGINT NOT NULL, 
	seq BIGINT NOT NULL, 
	problem_id BIGINT NOT NULL, 
	config_id BIGINT NOT NULL, 
	received_us BIGINT NOT NULL, 
	measured_us BIGINT, 
	latency_ms DOUBLE, 
	spread_ms DOUBLE, 
	samples BIGINT, 
	compile_s DOUBLE, 
	registers BIGINT, 
	spills BIGINT, 
	shared_bytes BIGINT, 
	generation BIGINT, 
	elapsed_s DOUBLE, 
	checked BOOLEAN, 
	status TEXT NOT NULL, 
	stage TEXT NOT NULL, 
	baseline TEXT, 
	source_status TEXT, 
	error TEXT, 
	facts TEXT, 
	PRIMARY KEY (run_id, seq), 
	CONSTRAINT only_ok_has_a_latency CHECK ((status = 'ok') = (latency_ms IS NOT NULL))
)
 WITHOUT ROWID

;
INSERT INTO "results" VALUES(1,0,2,3,1798781330223912,NULL,2.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen','config',NULL,NULL,NULL);
INSERT INTO "results" VALUES(1,1,2,1,1798781330223912,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(1,2,2,1,1798781330223912,NULL,3.00000000000000044408e-01,0.01,9,NULL,64,NULL,NULL,NULL,NULL,1,'ok','final',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(1,3,2,4,1798781330223912,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'crashed','screen',NULL,NULL,'é
','{"signal":11}');
INSERT INTO "results" VALUES(1,4,1,1,1798781330223912,1767225601500000,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(2,0,2,3,1798781330251776,NULL,2.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen','config',NULL,NULL,NULL);
CREATE TABLE rulings (
	problem_id BIGINT NOT NULL, 
	environment_id BIGINT NOT NULL, 
	config_id BIGINT NOT NULL, 
	ruling TEXT NOT NULL, 
	reason TEXT, 
	made_us BIGINT NOT NULL, overridden_by TEXT, token_name TEXT, 
	PRIMARY KEY (problem_id, environment_id, config_id), 
	FOREIGN KEY(problem_id) REFERENCES problems (id), 
	FOREIGN KEY(environment_id) REFERENCES environments (id), 
	FOREIGN KEY(config_id) REFERENCES configs (id)
)
 WITHOUT ROWID

;
CREATE TABLE run_problems (
	run_id BIGINT NOT NULL, 
	problem_id BIGINT NOT NULL, 
	kernel_id BIGINT NOT NULL, 
	outcomes BIGINT NOT NULL, 
	ok BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	last_received_us BIGINT NOT NULL, earliest_us BIGINT DEFAULT 0 NOT NULL, latest_us BIGINT DEFAULT 0 NOT NULL, 
	PRIMARY KEY (run_id, problem_id)
)
 WITHOUT ROWID

;
INSERT INTO "run_problems" VALUES(1,1,2,1,1,0,1798781330223912,1767225601500000,1767225601500000);
INSERT INTO "run_problems" VALUES(1,2,1,5,3,2,1798781330223912,1767225602000000,1798781330223912);
INSERT INTO "run_problems" VALUES(2,2,1,1,1,0,1798781330251776,1798781330251776,1798781330251776);
CREATE TABLE runs (
	id INTEGER NOT NULL, 
	uuid TEXT NOT NULL, 
	environment_id BIGINT NOT NULL, 
	received_us BIGINT NOT NULL, 
	described_as TEXT NOT NULL, 
	host TEXT, 
	tuner TEXT, 
	algorithm TEXT, 
	model TEXT, 
	run_group TEXT, 
	shard TEXT, 
	origin TEXT, 
	started_us BIGINT, 
	finished_us BIGINT, 
	tag_members TEXT, 
	device TEXT, 
	versions TEXT, 
	timing TEXT, 
	tags TEXT, 
	facts TEXT, 
	search_space TEXT, token_name TEXT, pruned BIGINT, last_pruned_seq BIGINT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(environment_id) REFERENCES environments (id), 
	UNIQUE (uuid)
);
INSERT INTO "runs" VALUES(1,'00000000-0000-0000-0000-000000000001',1,1798781330223912,'b54ef12f686b04647f7b431692b4a385','gpu-01','tunebase','exhaustive','llama','job',NULL,NULL,1767225600000000,NULL,'
"team":"serving"
','{"name":"NVIDIA H100 80GB HBM3"}','{"triton":"3.6.0"}','{"statistic":"median","cache":"flushed","launch":"eager"}','{"team":"serving"}',NULL,'{"size":1180591620717411303424}',NULL,2,6);
INSERT INTO "runs" VALUES(2,'00000000-0000-0000-0000-000000000002',2,1798781330251776,'0fc1afd1001f2d48be353479043c7008','gpu-01',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"triton":"3.6.0"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE searches (
	id INTEGER NOT NULL, 
	uuid TEXT NOT NULL, 
	reported_us BIGINT NOT NULL, 
	run_group TEXT, 
	model TEXT, 
	tags TEXT, 
	host TEXT, 
	tuner TEXT, 
	device TEXT, 
	device_identity TEXT, 
	versions TEXT, 
	kernel TEXT NOT NULL, 
	kernel_hash TEXT, 
	"key" TEXT NOT NULL, 
	specialization TEXT, 
	problem_digest TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	detail TEXT, 
	reason TEXT, 
	config TEXT, 
	latency_ms DOUBLE, 
	configs BIGINT NOT NULL, 
	spent_s DOUBLE, 
	saved_s DOUBLE, 
	full_s DOUBLE, 
	PRIMARY KEY (id), 
	UNIQUE (uuid)
);
INSERT INTO "searches" VALUES(1,'00000000-0000-0000-0000-000000000003',1798781325548773,'job',NULL,NULL,NULL,'triton','NVIDIA H100 80GB HBM3','nvidiah10080gbhbm3',NULL,'matmul',NULL,'{"M":512}',NULL,'62aaf7f4e4d35adc866bc0b7400c2a8e','tuned',NULL,NULL,NULL,NULL,2,1.5,0.0,1.5);
CREATE TABLE secrets (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE tokens (
	id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	scopes TEXT NOT NULL, 
	created_us BIGINT NOT NULL, 
	revoked_us BIGINT, 
	PRIMARY KEY (id), 
	UNIQUE (digest)
);
INSERT INTO "tokens" VALUES(1,'7924ae0d421e53a9d3f5190e9450870e230737ac460bed11f5c1ac0f6308f008','write+read','write,read',1798781330523651,NULL);
CREATE TABLE winners (
	problem_id BIGINT NOT NULL, 
	environment_id BIGINT NOT NULL, 
	config_id BIGINT NOT NULL, 
	latency_ms DOUBLE, 
	spread_ms DOUBLE, 
	baseline_ms DOUBLE, 
	samples BIGINT, 
	runs BIGINT NOT NULL, 
	hosts BIGINT NOT NULL, 
	configs BIGINT NOT NULL, 
	checked BOOLEAN, 
	confirmed BOOLEAN NOT NULL, 
	pinned BOOLEAN NOT NULL, 
	speedup DOUBLE, 
	ties TEXT NOT NULL, 
	PRIMARY KEY (problem_id, environment_id), 
	FOREIGN KEY(config_id) REFERENCES configs (id), 
	FOREIGN KEY(environment_id) REFERENCES environments (id), 
	FOREIGN KEY(problem_id) REFERENCES problems (id)
)
 WITHOUT ROWID

;
INSERT INTO "winners" VALUES(1,1,1,1.0,NULL,NULL,NULL,1,1,1,NULL,0,0,NULL,'[]');
INSERT INTO "winners" VALUES(2,1,1,3.00000000000000044408e-01,0.01,NULL,9,1,1,3,1,1,0,NULL,'[]');
INSERT INTO "winners" VALUES(2,2,3,2.0,NULL,2.0,NULL,1,1,1,NULL,0,0,1.0,'[]');
CREATE INDEX ix_changes_problem ON changes (problem_id, environment_id);
CREATE INDEX ix_kernels_hash ON kernels (hash);
CREATE INDEX ix_kernels_name ON kernels (name);
CREATE INDEX ix_results_not_ok ON results (status, run_id, seq) WHERE status <> 'ok';
CREATE INDEX ix_results_not_screen ON results (stage, run_id, seq) WHERE stage <> 'screen';
CREATE INDEX ix_results_problem ON results (problem_id, run_id, seq);
CREATE INDEX ix_run_problems_kernel ON run_problems (kernel_id, run_id);
CREATE INDEX ix_run_problems_problem ON run_problems (problem_id, run_id);
CREATE INDEX ix_problems_kernel ON problems (kernel_id, id);
CREATE INDEX ix_runs_environment ON runs (environment_id, id);
CREATE INDEX ix_runs_group ON runs (run_group, id);
CREATE INDEX ix_runs_host ON runs (host, id);
CREATE INDEX ix_runs_model ON runs (model, id);
CREATE VIEW v_kernels AS SELECT
            k.name AS kernel, k.hash AS kernel_hash, k.path AS kernel_path,
            (SELECT CAST(count(DISTINCT c.problem_id) AS bigint) FROM run_problems c WHERE c.kernel_id = k.id) AS problems,
            (SELECT CAST(count(DISTINCT c.run_id) AS bigint) FROM run_problems c WHERE c.kernel_id = k.id) AS runs,
            (SELECT CAST(sum(c.ok) AS bigint) FROM run_problems c WHERE c.kernel_id = k.id) AS ok,
            (SELECT CAST(sum(c.failed) AS bigint) FROM run_problems c WHERE c.kernel_id = k.id) AS failed,
            strftime('%Y-%m-%dT%H:%M:%fZ', (SELECT CAST(max(c.last_received_us) AS bigint) FROM run_problems c WHERE c.kernel_id = k.id) / 1e6, 'unixepoch') AS last_received_at,
            k.source AS kernel_source
        FROM kernels k
        WHERE EXISTS (SELECT 1 FROM run_problems c WHERE c.kernel_id = k.id);
CREATE INDEX ix_problems_key ON problems (key_digest);
CREATE INDEX ix_config_summaries_rank ON config_summaries (problem_id, environment_id, role, ranked_ms, config_hash);
CREATE INDEX ix_kernel_bans_kernel ON kernel_bans (kernel);
CREATE VIEW v_best AS SELECT
            k.name AS kernel, k.hash AS kernel_hash, p.key AS key,
            e.device, e.label AS environment, e.versions AS versions, e.timing AS timing,
            c.config AS config, c.digest AS config_hash,
            w.latency_ms, w.spread_ms, w.baseline_ms, w.samples, w.runs, w.hosts, w.configs,
            w.checked, w.confirmed, w.pinned, w.speedup, w.ties AS ties,
            p.specialization AS specialization,
            (
                SELECT min(pin.digest) FROM rulings r JOIN configs pin ON pin.id = r.config_id
                WHERE r.problem_id = w.problem_id AND r.environment_id = w.environment_id
                    AND r.overridden_by IS NOT NULL
            ) AS overridden_pin
        FROM winners w
        JOIN problems p ON p.id = w.problem_id
        JOIN kernels k ON k.id = p.kernel_id
        JOIN environments e ON e.id = w.environment_id
        JOIN configs c ON c.id = w.config_id;
CREATE INDEX ix_exclusions_run_uuid ON exclusions (run_uuid);
CREATE INDEX ix_exclusions_host ON exclusions (host);
CREATE VIEW v_results AS SELECT
            u.uuid AS run_id, r.seq, u.host, e.device, e.label AS environment, u.tuner, u.model,
            k.name AS kernel, k.hash AS kernel_hash, k.path AS kernel_path,
            p.key AS key, c.config AS config, c.digest AS config_hash,
            r.status, r.latency_ms, r.spread_ms, r.samples, r.stage, r.checked, r.baseline, r.error,
            r.source_status, r.compile_s, r.registers, r.spills, r.shared_bytes, r.generation, r.elapsed_s,
            strftime('%Y-%m-%dT%H:%M:%fZ', r.measured_us / 1e6, 'unixepoch') AS measured_at, strftime('%Y-%m-%dT%H:%M:%fZ', r.received_us / 1e6, 'unixepoch') AS received_at,
            r.facts AS facts, p.specialization AS specialization,
            u.algorithm, CASE WHEN EXISTS (SELECT 1 FROM exclusions) THEN EXISTS (SELECT 1 FROM exclusions x
    WHERE (x.host = u.host OR x.run_uuid = u.uuid)
        AND NOT EXISTS (SELECT 1 FROM exempt_runs s WHERE s.exclusion_id = x.id AND s.run_uuid = u.uuid)
    AND (x.since_us IS NULL OR coalesce(r.measured_us, r.received_us) >= x.since_us)
    AND (x.before_us IS NULL OR coalesce(r.measured_us, r.received_us) < x.before_us)) ELSE FALSE END AS excluded
        FROM results r
        LEFT JOIN runs u ON u.id = r.run_id
        LEFT JOIN environments e ON e.id = u.environment_id
        LEFT JOIN problems p ON p.id = r.problem_id
        LEFT JOIN kernels k ON k.id = p.kernel_id
        LEFT JOIN configs c ON c.id = r.config_id
        WHERE (r.status <> 'unfinished' OR NOT EXISTS (
    SELECT 1 FROM results later
    WHERE later.problem_id = r.problem_id AND later.run_id = r.run_id AND later.seq > r.seq
        AND later.config_id = r.config_id AND later.status <> 'unfinished'));
CREATE VIEW v_rulings AS SELECT
            k.name AS kernel, k.hash AS kernel_hash, p.key AS key,
            e.device, e.label AS environment, c.config AS config, c.digest AS config_hash,
            r.ruling, r.reason, r.overridden_by, strftime('%Y-%m-%dT%H:%M:%fZ', r.made_us / 1e6, 'unixepoch') AS made_at,
            p.specialization AS specialization, r.token_name
        FROM rulings r
        JOIN problems p ON p.id = r.problem_id
        JOIN kernels k ON k.id = p.kernel_id
        JOIN environments e ON e.id = r.environment_id
        JOIN configs c ON c.id = r.config_id
        UNION ALL SELECT
            b.kernel, b.kernel_hash, NULL, b.device, NULL, c.config, c.digest,
            'ban', b.reason, NULL, strftime('%Y-%m-%dT%H:%M:%fZ', b.made_us / 1e6, 'unixepoch'), NULL, b.token_name
        FROM kernel_bans b
        JOIN configs c ON c.id = b.config_id;
CREATE VIEW v_exclusions AS SELECT
            x.host, x.run_uuid AS run_id, strftime('%Y-%m-%dT%H:%M:%fZ', x.since_us / 1e6, 'unixepoch') AS since, strftime('%Y-%m-%dT%H:%M:%fZ', x.before_us / 1e6, 'unixepoch') AS before,
            (SELECT json_group_array(s.run_uuid) FROM exempt_runs s WHERE s.exclusion_id = x.id) AS except_runs, x.reason, strftime('%Y-%m-%dT%H:%M:%fZ', x.made_us / 1e6, 'unixepoch') AS made_at, x.token_name
        FROM exclusions x;
CREATE INDEX ix_pruned_results_problem ON pruned_results (problem_id, run_id);
CREATE VIEW v_runs AS SELECT
            u.uuid AS run_id, u.host, e.device, e.label AS environment, u.tuner, u.algorithm, u.model,
            u.run_group, u.shard, u.origin,
            u.device AS gpu, u.versions AS versions,
            u.timing AS timing, u.tags AS tags, u.facts AS facts,
            u.search_space AS search_space,
            strftime('%Y-%m-%dT%H:%M:%fZ', u.started_us / 1e6, 'unixepoch') AS started_at, strftime('%Y-%m-%dT%H:%M:%fZ', u.finished_us / 1e6, 'unixepoch') AS finished_at,
            strftime('%Y-%m-%dT%H:%M:%fZ', coalesce((SELECT CAST(max(c.last_received_us) AS bigint) FROM run_problems c WHERE c.run_id = u.id), u.received_us) / 1e6, 'unixepoch') AS last_received_at,
            (SELECT CAST(coalesce(sum(c.outcomes), 0) AS bigint) FROM run_problems c WHERE c.run_id = u.id) + (
                SELECT count(*) FROM results r
                WHERE r.run_id = u.id AND r.seq IN (SELECT seq FROM results WHERE run_id = u.id AND status = 'unfinished' AND status <> 'ok') AND NOT EXISTS (
    SELECT 1 FROM results later
    WHERE later.problem_id = r.problem_id AND later.run_id = r.run_id AND later.seq > r.seq
        AND later.config_id = r.config_id AND later.status <> 'unfinished')
            ) AS results,
            (SELECT CAST(coalesce(sum(c.ok), 0) AS bigint) FROM run_problems c WHERE c.run_id = u.id) AS ok,
            (SELECT CAST(coalesce(sum(c.failed), 0) AS bigint) FROM run_problems c WHERE c.run_id = u.id) AS failed,
            (SELECT CAST(count(*) AS bigint) FROM run_problems c WHERE c.run_id = u.id) AS problems,
            (SELECT count(DISTINCT k.name) FROM run_problems c, kernels k WHERE c.run_id = u.id AND c.kernel_id = k.id) AS kernels,
            (SELECT CASE WHEN min(k.name) = max(k.name) THEN min(k.name) END FROM run_problems c, kernels k WHERE c.run_id = u.id AND c.kernel_id = k.id) AS kernel,
            u.token_name,
            CASE WHEN EXISTS (SELECT 1 FROM exclusions) AND EXISTS (SELECT 1 FROM exclusions x
    WHERE (x.host = u.host OR x.run_uuid = u.uuid)
        AND NOT EXISTS (SELECT 1 FROM exempt_runs s WHERE s.exclusion_id = x.id AND s.run_uuid = u.uuid)) THEN (
                SELECT count(*) FROM results r
                WHERE r.run_id = u.id AND (r.status <> 'unfinished' OR NOT EXISTS (
    SELECT 1 FROM results later
    WHERE later.problem_id = r.problem_id AND later.run_id = r.run_id AND later.seq > r.seq
        AND later.config_id = r.config_id AND later.status <> 'unfinished')) AND EXISTS (SELECT 1 FROM exclusions x
    WHERE (x.host = u.host OR x.run_uuid = u.uuid)
        AND NOT EXISTS (SELECT 1 FROM exempt_runs s WHERE s.exclusion_id = x.id AND s.run_uuid = u.uuid)
    AND (x.since_us IS NULL OR coalesce(r.measured_us, r.received_us) >= x.since_us)
    AND (x.before_us IS NULL OR coalesce(r.measured_us, r.received_us) < x.before_us))
            ) + (SELECT CAST(coalesce(sum(c.excluded_outcomes), 0) AS bigint) FROM pruned_results c WHERE c.run_id = u.id)
            ELSE 0 END AS excluded_results,
            coalesce(u.pruned, 0) AS pruned
        FROM runs u
        JOIN environments e ON e.id = u.environment_id;
CREATE INDEX ix_searches_reported_us ON searches (reported_us);
CREATE INDEX ix_searches_group ON searches (run_group, id);
CREATE INDEX ix_searches_model ON searches (model, id);
CREATE INDEX ix_searches_host ON searches (host, id);
CREATE INDEX ix_searches_kernel ON searches (kernel, id);
CREATE INDEX ix_searches_full ON searches (problem_digest, device_identity, id) WHERE full_s IS NOT NULL;
CREATE INDEX ix_searches_full_of_kernel ON searches (kernel, device_identity, id) WHERE full_s IS NOT NULL;
CREATE VIEW v_searches AS SELECT
            uuid AS search_id, strftime('%Y-%m-%dT%H:%M:%fZ', reported_us / 1e6, 'unixepoch') AS reported_at, run_group, model, tags AS tags,
            host, tuner, device, versions AS versions,
            kernel, kernel_hash, key AS key, specialization AS specialization,
            outcome, detail, reason, config AS config, latency_ms, configs, spent_s, saved_s
        FROM searches;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('changes',3);
COMMIT;
