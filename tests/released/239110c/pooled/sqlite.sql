BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('tunebase_0001');
CREATE TABLE changes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	problem_id BIGINT NOT NULL, 
	environment_id BIGINT NOT NULL
);
CREATE TABLE config_runs (
	block BIGINT NOT NULL, 
	run_id BIGINT NOT NULL, 
	bits BIGINT NOT NULL, 
	PRIMARY KEY (block, run_id)
)
 WITHOUT ROWID

;
INSERT INTO "config_runs" VALUES(0,1,62);
INSERT INTO "config_runs" VALUES(0,2,62);
INSERT INTO "config_runs" VALUES(0,3,58);
INSERT INTO "config_runs" VALUES(0,4,62);
INSERT INTO "config_runs" VALUES(0,5,58);
INSERT INTO "config_runs" VALUES(0,6,58);
INSERT INTO "config_runs" VALUES(0,7,58);
INSERT INTO "config_runs" VALUES(0,8,114);
INSERT INTO "config_runs" VALUES(0,9,62);
INSERT INTO "config_runs" VALUES(0,10,62);
INSERT INTO "config_runs" VALUES(0,11,58);
INSERT INTO "config_runs" VALUES(0,12,122);
INSERT INTO "config_runs" VALUES(0,13,50);
INSERT INTO "config_runs" VALUES(0,14,42);
INSERT INTO "config_runs" VALUES(0,15,58);
INSERT INTO "config_runs" VALUES(0,16,58);
INSERT INTO "config_runs" VALUES(0,17,448);
INSERT INTO "config_runs" VALUES(0,18,320);
CREATE TABLE configs (
	id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	config TEXT NOT NULL, 
	members TEXT NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (digest)
);
INSERT INTO "configs" VALUES(1,'a2deb77c86fbd521380f1010f37ff217','{"BLOCK":7}','
"BLOCK":7
');
INSERT INTO "configs" VALUES(2,'ab5d2c89fed718b9cccbbff9651dd802','{"BLOCK":128}','
"BLOCK":128
');
INSERT INTO "configs" VALUES(3,'b4e9f3c749dcca848a53d5d58b37f7a9','{"BLOCK":32}','
"BLOCK":32
');
INSERT INTO "configs" VALUES(4,'f78391872030906db20f7eb688839b36','{"BLOCK":16}','
"BLOCK":16
');
INSERT INTO "configs" VALUES(5,'fab4a6c42ef25a8838802f81eba2fb4e','{"BLOCK":9}','
"BLOCK":9
');
INSERT INTO "configs" VALUES(6,'2c61c93124afe78ef7fd8de78f29f6a6','{"BLOCK":64}','
"BLOCK":64
');
INSERT INTO "configs" VALUES(7,'3852c3e765af4565da83780b36913db5','{"BLOCK":64,"ALLOW_TF32":true}','
"BLOCK":64

"ALLOW_TF32":true
');
INSERT INTO "configs" VALUES(8,'443f3f0c5967d7516ea877662fd3349f','{"BLOCK":0}','
"BLOCK":0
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
INSERT INTO "environments" VALUES(1,'a11c3b8f923c4904e4197897f19db767','NVIDIA H100 80GB HBM3, triton 3.6','NVIDIA H100 80GB HBM3','nvidiah10080gbhbm3','{"triton":"3.6"}','{}');
INSERT INTO "environments" VALUES(2,'97f5783f4a9f1b61e984a036e43c2402','AMD Radeon Graphics, triton 3.6','AMD Radeon Graphics','amdradeongraphics','{"triton":"3.6"}','{}');
INSERT INTO "environments" VALUES(3,'b70620a7dd19c700729a64d8bc4b76a6','NVIDIA H100 80GB HBM3','NVIDIA H100 80GB HBM3','nvidiah10080gbhbm3','{}','{}');
INSERT INTO "environments" VALUES(4,'adb7d1ec69a1a1456e90badc375394c7','unknown device 7365d029…fb32',NULL,NULL,'{}','{}');
INSERT INTO "environments" VALUES(5,'53ee34867e43dd2723d6066aa2560309','NVIDIA H100 80GB HBM3, helion 1.0','NVIDIA H100 80GB HBM3','nvidiah10080gbhbm3','{"helion":"1.0"}','{}');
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
INSERT INTO "kernels" VALUES(1,'7f9f35af5a0a201f427b8edde03b7848','scan',NULL,NULL,NULL);
INSERT INTO "kernels" VALUES(2,'1e251261b59b1024f08f5d16feb20c94','norm',NULL,NULL,NULL);
INSERT INTO "kernels" VALUES(3,'4b8b1bbd44b429d0f22d372e63e36f45','pinned',NULL,NULL,NULL);
INSERT INTO "kernels" VALUES(4,'8bf918a4ac2d67b3b97dcdd38358885c','gemm',NULL,NULL,NULL);
INSERT INTO "kernels" VALUES(5,'8546211123635f9bf9ccdc4d7aa3dd99','tile',NULL,NULL,NULL);
INSERT INTO "kernels" VALUES(6,'5e8373715001725fd38591e62c0aefe1','nowhere',NULL,NULL,NULL);
INSERT INTO "kernels" VALUES(7,'a0821459b0a6fbe76e96b94c6cbd56ee','add',NULL,NULL,NULL);
INSERT INTO "kernels" VALUES(8,'9ccbb32dcdce548829ea79b84ae44256','mm',NULL,NULL,NULL);
INSERT INTO "kernels" VALUES(9,'dc002f21d975675199a55cc76885ae93','small_mm',NULL,NULL,NULL);
CREATE TABLE key_terms (
	term BIGINT NOT NULL, 
	problem_id BIGINT NOT NULL, 
	PRIMARY KEY (term, problem_id), 
	FOREIGN KEY(problem_id) REFERENCES problems (id)
)
 WITHOUT ROWID

;
INSERT INTO "key_terms" VALUES(-8423436905656376167,8);
INSERT INTO "key_terms" VALUES(-8226161384204092470,9);
INSERT INTO "key_terms" VALUES(-6004974456537358162,8);
INSERT INTO "key_terms" VALUES(-6004974456537358162,9);
INSERT INTO "key_terms" VALUES(-4044772565254937969,9);
INSERT INTO "key_terms" VALUES(-3715740222922012026,1);
INSERT INTO "key_terms" VALUES(-3715740222922012026,2);
INSERT INTO "key_terms" VALUES(-3715740222922012026,3);
INSERT INTO "key_terms" VALUES(-3715740222922012026,4);
INSERT INTO "key_terms" VALUES(-3715740222922012026,5);
INSERT INTO "key_terms" VALUES(-3715740222922012026,6);
INSERT INTO "key_terms" VALUES(-3715740222922012026,7);
INSERT INTO "key_terms" VALUES(-218611496468167574,8);
INSERT INTO "key_terms" VALUES(5005975058657990358,8);
INSERT INTO "key_terms" VALUES(7245369245855717548,9);
CREATE TABLE problems (
	id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	kernel_id BIGINT NOT NULL, 
	"key" TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(kernel_id) REFERENCES kernels (id), 
	UNIQUE (digest)
);
INSERT INTO "problems" VALUES(1,'fb1ac85dbd7b4e039af36b836d127317',1,'{"M":512}');
INSERT INTO "problems" VALUES(2,'582281a056d95f764a33d69bb4e901b4',2,'{"M":512}');
INSERT INTO "problems" VALUES(3,'b513705a34124d561cf6d2373b7f37b6',3,'{"M":512}');
INSERT INTO "problems" VALUES(4,'23e8af2384618df13135c2ca2494989f',4,'{"M":512}');
INSERT INTO "problems" VALUES(5,'403c511b627a169ffd81998f0cb39816',5,'{"M":512}');
INSERT INTO "problems" VALUES(6,'632a02179981f88436866764ca9c07eb',6,'{"M":512}');
INSERT INTO "problems" VALUES(7,'adca934d97cb57fc4b7c7b9a0ce3a419',7,'{"M":512}');
INSERT INTO "problems" VALUES(8,'9e425fff532599d0092cd872877a33ba',8,'{"M":1024,"N":1024,"K":1024,"dtypes":["torch.float32","torch.float32"]}');
INSERT INTO "problems" VALUES(9,'a5f28f289cfb2f7912a0532085cee1d5',9,'{"M":64,"N":64,"K":64,"dtypes":["torch.float32","torch.float32"]}');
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
INSERT INTO "results" VALUES(1,0,1,4,1798536793839260,NULL,0.01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(1,1,1,3,1798536793839260,NULL,0.02,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(1,2,1,2,1798536793839260,NULL,0.001,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(1,10,1,1,1798536793839260,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(1,11,1,5,1798536793839260,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(2,0,1,4,1798536793934994,NULL,9.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(2,1,1,3,1798536793934994,NULL,5.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(2,2,1,2,1798536793934994,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(2,10,1,1,1798536793934994,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(2,11,1,5,1798536793934994,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(3,0,1,4,1798536793961885,NULL,7.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(3,1,1,3,1798536793961885,NULL,4.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(3,10,1,1,1798536793961885,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(3,11,1,5,1798536793961885,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(4,0,1,4,1798536793986894,NULL,3.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(4,1,1,3,1798536793986894,NULL,3.5,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(4,2,1,2,1798536793986894,NULL,0.1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(4,10,1,1,1798536793986894,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(4,11,1,5,1798536793986894,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(5,0,2,4,1798536794005914,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(5,1,2,3,1798536794005914,NULL,2.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(5,10,2,1,1798536794005914,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(5,11,2,5,1798536794005914,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(6,0,2,4,1798536794032823,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(6,1,2,3,1798536794032823,NULL,2.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(6,10,2,1,1798536794032823,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(6,11,2,5,1798536794032823,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(7,0,3,4,1798536794056942,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(7,1,3,3,1798536794056942,NULL,2.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(7,10,3,1,1798536794056942,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(7,11,3,5,1798536794056942,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(8,0,3,4,1798536794091158,NULL,3.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(8,1,3,6,1798536794091158,NULL,4.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(8,10,3,1,1798536794091158,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(8,11,3,5,1798536794091158,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(9,0,4,4,1798536794116935,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(9,1,4,3,1798536794116935,NULL,2.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(9,2,4,2,1798536794116935,NULL,0.1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(9,10,4,1,1798536794116935,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(9,11,4,5,1798536794116935,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(10,0,4,4,1798536794158959,NULL,4.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(10,1,4,3,1798536794158959,NULL,3.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(10,2,4,2,1798536794158959,NULL,0.1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(10,10,4,1,1798536794158959,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(10,11,4,5,1798536794158959,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(11,0,5,4,1798536794177862,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(11,1,5,3,1798536794177862,NULL,2.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(11,10,5,1,1798536794177862,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(11,11,5,5,1798536794177862,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(12,0,5,4,1798536794205627,NULL,4.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(12,1,5,3,1798536794205627,NULL,3.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(12,2,5,6,1798536794205627,NULL,8.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(12,10,5,1,1798536794205627,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(12,11,5,5,1798536794205627,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(13,0,6,4,1798536794227654,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(13,10,6,1,1798536794227654,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(13,11,6,5,1798536794227654,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(14,0,6,3,1798536794280972,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(14,10,6,1,1798536794280972,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(14,11,6,5,1798536794280972,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(15,0,7,4,1798536794303258,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(15,1,7,3,1798536794303258,NULL,2.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(15,10,7,1,1798536794303258,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(15,11,7,5,1798536794303258,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(16,0,7,4,1798536794334699,NULL,4.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(16,1,7,3,1798536794334699,NULL,3.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(16,10,7,1,1798536794334699,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'compile_error','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(16,11,7,5,1798536794334699,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unfinished','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(17,0,8,8,1798536794355119,NULL,4.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(17,1,8,6,1798536794355119,NULL,5.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,'{"ALLOW_TF32":false}');
INSERT INTO "results" VALUES(17,2,8,8,1798536794355119,NULL,2.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(17,3,8,7,1798536794355119,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(18,0,9,8,1798536794379205,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,NULL);
INSERT INTO "results" VALUES(18,1,9,6,1798536794379205,NULL,2.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ok','screen',NULL,NULL,NULL,'{"ALLOW_TF32":false}');
CREATE TABLE rulings (
	problem_id BIGINT NOT NULL, 
	environment_id BIGINT NOT NULL, 
	config_id BIGINT NOT NULL, 
	ruling TEXT NOT NULL, 
	reason TEXT, 
	made_us BIGINT NOT NULL, 
	PRIMARY KEY (problem_id, environment_id, config_id), 
	FOREIGN KEY(problem_id) REFERENCES problems (id), 
	FOREIGN KEY(environment_id) REFERENCES environments (id), 
	FOREIGN KEY(config_id) REFERENCES configs (id)
)
 WITHOUT ROWID

;
INSERT INTO "rulings" VALUES(1,1,2,'ban','reviewed',1798536794441599);
INSERT INTO "rulings" VALUES(3,1,3,'pin','reviewed',1798536794503243);
INSERT INTO "rulings" VALUES(4,2,2,'ban','reviewed',1798536794459529);
INSERT INTO "rulings" VALUES(5,3,6,'pin','reviewed',1798536794538410);
CREATE TABLE run_problems (
	run_id BIGINT NOT NULL, 
	problem_id BIGINT NOT NULL, 
	kernel_id BIGINT NOT NULL, 
	outcomes BIGINT NOT NULL, 
	ok BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	last_received_us BIGINT NOT NULL, 
	PRIMARY KEY (run_id, problem_id)
)
 WITHOUT ROWID

;
INSERT INTO "run_problems" VALUES(1,1,1,4,3,1,1798536793839260);
INSERT INTO "run_problems" VALUES(2,1,1,4,3,1,1798536793934994);
INSERT INTO "run_problems" VALUES(3,1,1,3,2,1,1798536793961885);
INSERT INTO "run_problems" VALUES(4,1,1,4,3,1,1798536793986894);
INSERT INTO "run_problems" VALUES(5,2,2,3,2,1,1798536794005914);
INSERT INTO "run_problems" VALUES(6,2,2,3,2,1,1798536794032823);
INSERT INTO "run_problems" VALUES(7,3,3,3,2,1,1798536794056942);
INSERT INTO "run_problems" VALUES(8,3,3,3,2,1,1798536794091158);
INSERT INTO "run_problems" VALUES(9,4,4,4,3,1,1798536794116935);
INSERT INTO "run_problems" VALUES(10,4,4,4,3,1,1798536794158959);
INSERT INTO "run_problems" VALUES(11,5,5,3,2,1,1798536794177862);
INSERT INTO "run_problems" VALUES(12,5,5,4,3,1,1798536794205627);
INSERT INTO "run_problems" VALUES(13,6,6,2,1,1,1798536794227654);
INSERT INTO "run_problems" VALUES(14,6,6,2,1,1,1798536794280972);
INSERT INTO "run_problems" VALUES(15,7,7,3,2,1,1798536794303258);
INSERT INTO "run_problems" VALUES(16,7,7,3,2,1,1798536794334699);
INSERT INTO "run_problems" VALUES(17,8,8,4,4,0,1798536794355119);
INSERT INTO "run_problems" VALUES(18,9,9,2,2,0,1798536794379205);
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
	search_space TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(environment_id) REFERENCES environments (id), 
	UNIQUE (uuid)
);
INSERT INTO "runs" VALUES(1,'00000000-0000-0000-0000-000000000001',1,1798536793839260,'7f66b4876da5d9e9ef4520d08743d359','gpu-01','triton',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"triton":"3.6.0"}',NULL,NULL,'{"arguments":{"x":[2,1],"T":1,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}',NULL);
INSERT INTO "runs" VALUES(2,'00000000-0000-0000-0000-000000000002',1,1798536793934994,'1899f35f8d168c14b5a320e8b8e8af50','gpu-01','triton',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"triton":"3.6.0"}',NULL,NULL,'{"arguments":{"x":[2,65536],"T":65536,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}',NULL);
INSERT INTO "runs" VALUES(3,'00000000-0000-0000-0000-000000000003',1,1798536793961885,'2f54e5e49796885cbd2c7500cccaef72','gpu-01','triton',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"triton":"3.6.0"}',NULL,NULL,'{"arguments":{"x":[2,40000],"T":40000,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}',NULL);
INSERT INTO "runs" VALUES(4,'00000000-0000-0000-0000-000000000004',1,1798536793986894,'03ada5e04ab74612d1794abeb85a981e','gpu-01','tunebase',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"triton":"3.6.0"}',NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(5,'00000000-0000-0000-0000-000000000005',1,1798536794005914,'c80ed03005a4731e45b17f76c20f66c3','gpu-01','triton',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"triton":"3.6.0"}',NULL,NULL,'{"arguments":{"x":[2,1000],"T":1000,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}',NULL);
INSERT INTO "runs" VALUES(6,'00000000-0000-0000-0000-000000000006',1,1798536794032823,'f06e849fee11c4f04618a15ea04ace08','gpu-01','triton',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"triton":"3.6.0"}',NULL,NULL,'{"arguments":{"x":[2,1024],"T":1024,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}',NULL);
INSERT INTO "runs" VALUES(7,'00000000-0000-0000-0000-000000000007',1,1798536794056942,'3b3da108dabbc36b10d686dfb05003df','gpu-01','triton',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"triton":"3.6.0"}',NULL,NULL,'{"arguments":{"x":[2,1],"T":1,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}',NULL);
INSERT INTO "runs" VALUES(8,'00000000-0000-0000-0000-000000000008',1,1798536794091158,'5848995921132afb632815538f8a7067','gpu-01','triton',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"triton":"3.6.0"}',NULL,NULL,'{"arguments":{"x":[2,64],"T":64,"M":512,"scale":0.5,"limit":"Infinity","mask":null}}',NULL);
INSERT INTO "runs" VALUES(9,'00000000-0000-0000-0000-000000000009',2,1798536794116935,'f7bf6948499caef8077b0351c57372b1','gpu-01',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"AMD Radeon Graphics","arch":"gfx942"}','{"triton":"3.6.0"}',NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(10,'00000000-0000-0000-0000-00000000000a',2,1798536794158959,'abee783e384903021100fb8c79c99841','gpu-01',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"AMD Radeon Graphics","arch":"gfx950:sramecc+:xnack-"}','{"triton":"3.6.0"}',NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(11,'00000000-0000-0000-0000-00000000000b',3,1798536794177862,'055b7b121baab20504b6053743a5adcf','gpu-01',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"TileLang":"0.1.7","python":"3.12.1"}',NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(12,'00000000-0000-0000-0000-00000000000c',3,1798536794205627,'0eaaac634a6607b5cd976397a43d2e92','gpu-01',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"tilelang":"0.2.0","driver":"580.1"}',NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(13,'00000000-0000-0000-0000-00000000000d',4,1798536794227654,'935399c0f56413f066669e6feca9b291','gpu-01',NULL,NULL,NULL,NULL,NULL,'a file',NULL,NULL,NULL,NULL,'{"nvcc":"12.8"}',NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(14,'00000000-0000-0000-0000-00000000000e',4,1798536794280972,'ac63f1b58516fee0a3c213550516a37d','gpu-01',NULL,NULL,NULL,NULL,NULL,'a file',NULL,NULL,NULL,NULL,'{"nvcc":"13.0"}',NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(15,'00000000-0000-0000-0000-00000000000f',5,1798536794303258,'c3920c5145da4c192cdcabd8fc07fcca','gpu-01','helion',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"helion":"1.0.0"}',NULL,NULL,'{"specialization":"dense","selected":{"BLOCK":16}}',NULL);
INSERT INTO "runs" VALUES(16,'00000000-0000-0000-0000-000000000010',5,1798536794334699,'adab88e05497e0412213e07f8d3ca50b','gpu-01','helion',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"helion":"1.0.0"}',NULL,NULL,'{"specialization":"strided","selected":{"BLOCK":32}}',NULL);
INSERT INTO "runs" VALUES(17,'00000000-0000-0000-0000-000000000011',1,1798536794355119,'1a6c5d4bf658d8cf05cd802b9803c051','gpu-01','inductor',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"triton":"3.6.0"}',NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(18,'00000000-0000-0000-0000-000000000012',1,1798536794379205,'ff0ef9171682379e6ce101d68ae56ec3','gpu-01','inductor',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"name":"NVIDIA H100 80GB HBM3"}','{"triton":"3.6.0"}',NULL,NULL,NULL,NULL);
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
INSERT INTO "winners" VALUES(1,1,3,3.75,1.62,NULL,NULL,4,1,3,NULL,0,0,NULL,'[]');
INSERT INTO "winners" VALUES(2,1,4,1.0,0.0,NULL,NULL,2,1,2,NULL,0,0,NULL,'[]');
INSERT INTO "winners" VALUES(3,1,3,2.0,NULL,NULL,NULL,1,1,3,NULL,0,1,NULL,'[{"config":{"BLOCK":16},"config_hash":"f78391872030906db20f7eb688839b36","latency_ms":2.0}]');
INSERT INTO "winners" VALUES(4,2,3,2.5,0.5,NULL,NULL,2,1,3,NULL,0,0,NULL,'[{"config":{"BLOCK":16},"config_hash":"f78391872030906db20f7eb688839b36","latency_ms":2.5}]');
INSERT INTO "winners" VALUES(5,3,6,8.0,NULL,NULL,NULL,1,1,3,NULL,0,1,NULL,'[]');
INSERT INTO "winners" VALUES(6,4,3,1.0,NULL,NULL,NULL,1,1,2,NULL,0,0,NULL,'[{"config":{"BLOCK":16},"config_hash":"f78391872030906db20f7eb688839b36","latency_ms":1.0}]');
INSERT INTO "winners" VALUES(7,5,3,2.5,0.5,NULL,NULL,2,1,2,NULL,0,0,NULL,'[{"config":{"BLOCK":16},"config_hash":"f78391872030906db20f7eb688839b36","latency_ms":2.5}]');
INSERT INTO "winners" VALUES(8,1,7,1.0,NULL,NULL,NULL,1,1,3,NULL,0,0,NULL,'[]');
INSERT INTO "winners" VALUES(9,1,8,1.0,NULL,NULL,NULL,1,1,2,NULL,0,0,NULL,'[]');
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
CREATE VIEW v_results AS SELECT
            u.uuid AS run_id, r.seq, u.host, e.device, e.label AS environment, u.tuner, u.model,
            k.name AS kernel, k.hash AS kernel_hash, k.path AS kernel_path,
            p.key AS key, c.config AS config, c.digest AS config_hash,
            r.status, r.latency_ms, r.spread_ms, r.samples, r.stage, r.checked, r.baseline, r.error,
            r.source_status, r.compile_s, r.registers, r.spills, r.shared_bytes, r.generation, r.elapsed_s,
            strftime('%Y-%m-%dT%H:%M:%fZ', r.measured_us / 1e6, 'unixepoch') AS measured_at, strftime('%Y-%m-%dT%H:%M:%fZ', r.received_us / 1e6, 'unixepoch') AS received_at,
            r.facts AS facts
        FROM results r
        LEFT JOIN runs u ON u.id = r.run_id
        LEFT JOIN environments e ON e.id = u.environment_id
        LEFT JOIN problems p ON p.id = r.problem_id
        LEFT JOIN kernels k ON k.id = p.kernel_id
        LEFT JOIN configs c ON c.id = r.config_id
        WHERE r.status <> 'unfinished' OR NOT EXISTS (
        SELECT 1 FROM results later
        WHERE later.problem_id = r.problem_id AND later.run_id = r.run_id AND later.seq > r.seq
            AND later.config_id = r.config_id AND later.status <> 'unfinished');
CREATE VIEW v_best AS SELECT
            k.name AS kernel, k.hash AS kernel_hash, p.key AS key,
            e.device, e.label AS environment, e.versions AS versions, e.timing AS timing,
            c.config AS config, c.digest AS config_hash,
            w.latency_ms, w.spread_ms, w.baseline_ms, w.samples, w.runs, w.hosts, w.configs,
            w.checked, w.confirmed, w.pinned, w.speedup, w.ties AS ties
        FROM winners w
        JOIN problems p ON p.id = w.problem_id
        JOIN kernels k ON k.id = p.kernel_id
        JOIN environments e ON e.id = w.environment_id
        JOIN configs c ON c.id = w.config_id;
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
            (SELECT CASE WHEN min(k.name) = max(k.name) THEN min(k.name) END FROM run_problems c, kernels k WHERE c.run_id = u.id AND c.kernel_id = k.id) AS kernel
        FROM runs u
        JOIN environments e ON e.id = u.environment_id;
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
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('changes',22);
COMMIT;
