--
-- PostgreSQL database dump
--

\restrict IAK2zGuQxysceeompxMet21zSOUZ5MpWbHF70qm8WBP4sQdZYiJIYx6VpYphnQW

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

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

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: access_stamp; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.access_stamp (
    id text NOT NULL COLLATE pg_catalog."C",
    stamp text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: audit_log; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.audit_log (
    id text NOT NULL COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    actor text NOT NULL COLLATE pg_catalog."C",
    action text NOT NULL COLLATE pg_catalog."C",
    target text NOT NULL COLLATE pg_catalog."C",
    detail text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: batches; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.batches (
    id text NOT NULL COLLATE pg_catalog."C",
    request text NOT NULL,
    created_at double precision NOT NULL,
    created_by text NOT NULL COLLATE pg_catalog."C",
    tokens bigint NOT NULL,
    stopped text COLLATE pg_catalog."C"
);


--
-- Name: breakpoints; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.breakpoints (
    id text NOT NULL COLLATE pg_catalog."C",
    request text NOT NULL,
    hit_limit integer,
    hits integer NOT NULL,
    created_at double precision NOT NULL,
    created_by text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: credentials; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.credentials (
    hash text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    person text COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    created_by text NOT NULL COLLATE pg_catalog."C",
    expires_at double precision,
    id text COLLATE pg_catalog."C",
    name text COLLATE pg_catalog."C",
    principal text COLLATE pg_catalog."C",
    role text COLLATE pg_catalog."C",
    used_at double precision
);


--
-- Name: drops; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.drops (
    run_id text NOT NULL COLLATE pg_catalog."C",
    span_id text NOT NULL COLLATE pg_catalog."C",
    service text COLLATE pg_catalog."C",
    steps integer NOT NULL,
    time_ns bigint NOT NULL
);


--
-- Name: flightreel_version; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.flightreel_version (
    version_num character varying(32) NOT NULL
);


--
-- Name: frames; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.frames (
    run_id text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    base integer,
    data bytea NOT NULL
);
ALTER TABLE ONLY public.frames ALTER COLUMN data SET STORAGE EXTERNAL;


--
-- Name: graph_versions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.graph_versions (
    graph_id text NOT NULL COLLATE pg_catalog."C",
    code_version text NOT NULL COLLATE pg_catalog."C",
    first_seen double precision NOT NULL
);


--
-- Name: graphs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.graphs (
    id text NOT NULL COLLATE pg_catalog."C",
    service text COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    module text NOT NULL COLLATE pg_catalog."C",
    recorded_shape text,
    announced text,
    nested boolean
);


--
-- Name: large_values; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.large_values (
    run_id text NOT NULL COLLATE pg_catalog."C",
    hash text NOT NULL COLLATE pg_catalog."C",
    frame integer NOT NULL,
    byte_offset integer NOT NULL
);


--
-- Name: notes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.notes (
    run_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    step_id text NOT NULL COLLATE pg_catalog."C",
    author text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL COLLATE pg_catalog."C",
    created_ns bigint NOT NULL
);


--
-- Name: password_attempts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.password_attempts (
    id text NOT NULL COLLATE pg_catalog."C",
    attempts integer NOT NULL,
    expires_at double precision NOT NULL
);


--
-- Name: pauses; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.pauses (
    id text NOT NULL COLLATE pg_catalog."C",
    run_id text NOT NULL COLLATE pg_catalog."C",
    replay_id text COLLATE pg_catalog."C",
    principal text NOT NULL COLLATE pg_catalog."C",
    question text NOT NULL,
    created_at double precision NOT NULL,
    alive_until double precision NOT NULL,
    expires_at double precision,
    on_timeout text COLLATE pg_catalog."C",
    closed boolean NOT NULL,
    decision text,
    decided_at double precision
);


--
-- Name: people; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.people (
    email text NOT NULL COLLATE pg_catalog."C",
    role text COLLATE pg_catalog."C",
    password_hash text COLLATE pg_catalog."C",
    subject text COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    signed_in_at double precision
);


--
-- Name: replays; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.replays (
    id text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    run_id text NOT NULL COLLATE pg_catalog."C",
    original_id text COLLATE pg_catalog."C",
    step_id text COLLATE pg_catalog."C",
    graph_id text NOT NULL COLLATE pg_catalog."C",
    request text NOT NULL,
    created_at double precision NOT NULL,
    created_by text NOT NULL COLLATE pg_catalog."C",
    owner text COLLATE pg_catalog."C",
    runner_id text COLLATE pg_catalog."C",
    claimed_by text COLLATE pg_catalog."C",
    alive_until double precision NOT NULL,
    cancelled_by text COLLATE pg_catalog."C",
    outcome text,
    error text COLLATE pg_catalog."C",
    ended_at double precision,
    batch_id text COLLATE pg_catalog."C",
    "position" integer,
    next_id text COLLATE pg_catalog."C",
    tokens bigint NOT NULL,
    finding text
);


--
-- Name: run_words; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.run_words (
    run_id text NOT NULL COLLATE pg_catalog."C",
    frame integer NOT NULL,
    part integer NOT NULL,
    words tsvector NOT NULL
);
ALTER TABLE ONLY public.run_words ALTER COLUMN words SET STORAGE EXTERNAL;


--
-- Name: runner_graphs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.runner_graphs (
    runner_id text NOT NULL COLLATE pg_catalog."C",
    graph_id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    module text NOT NULL COLLATE pg_catalog."C",
    info text NOT NULL
);


--
-- Name: runners; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.runners (
    id text NOT NULL COLLATE pg_catalog."C",
    principal text NOT NULL COLLATE pg_catalog."C",
    owner text COLLATE pg_catalog."C",
    shared boolean NOT NULL,
    private boolean NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    app text NOT NULL COLLATE pg_catalog."C",
    service text COLLATE pg_catalog."C",
    builds_more boolean NOT NULL,
    code_version text COLLATE pg_catalog."C",
    error text COLLATE pg_catalog."C",
    started_at double precision NOT NULL,
    alive_until double precision NOT NULL
);


--
-- Name: runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.runs (
    id text NOT NULL COLLATE pg_catalog."C",
    start_ns bigint,
    duration_ns bigint DEFAULT 0 NOT NULL,
    status text COLLATE pg_catalog."C",
    is_replay boolean DEFAULT false NOT NULL,
    pinned boolean DEFAULT false NOT NULL,
    marked_wrong boolean DEFAULT false NOT NULL,
    resumes boolean DEFAULT false NOT NULL,
    step_count bigint DEFAULT 0 NOT NULL,
    failed_steps bigint DEFAULT 0 NOT NULL,
    prompt_tokens bigint DEFAULT 0 NOT NULL,
    completion_tokens bigint DEFAULT 0 NOT NULL,
    created_ns bigint DEFAULT 0 NOT NULL,
    seen_ns bigint DEFAULT 0 NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    stored_bytes bigint DEFAULT 0 NOT NULL,
    serial bigint,
    name text COLLATE pg_catalog."C",
    service text COLLATE pg_catalog."C",
    environment text COLLATE pg_catalog."C",
    code_version text COLLATE pg_catalog."C",
    graph_id text COLLATE pg_catalog."C",
    thread_id text COLLATE pg_catalog."C",
    user_id text COLLATE pg_catalog."C",
    replay_id text COLLATE pg_catalog."C",
    replay_of text COLLATE pg_catalog."C",
    cause_step_id text COLLATE pg_catalog."C",
    cause_name text COLLATE pg_catalog."C",
    cause_node text COLLATE pg_catalog."C",
    error_type text COLLATE pg_catalog."C",
    error_message text COLLATE pg_catalog."C",
    tags text COLLATE pg_catalog."C",
    input_preview text COLLATE pg_catalog."C",
    ranks text COLLATE pg_catalog."C"
);


--
-- Name: saved_inputs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.saved_inputs (
    graph_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    saved text NOT NULL
);


--
-- Name: steps; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.steps (
    run_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    parent_id text COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    start_ns bigint NOT NULL,
    end_ns bigint,
    frame integer NOT NULL,
    byte_offset integer NOT NULL,
    error_type text COLLATE pg_catalog."C",
    error_message text COLLATE pg_catalog."C",
    model text COLLATE pg_catalog."C",
    prompt_tokens integer NOT NULL,
    completion_tokens integer NOT NULL,
    cached_tokens integer NOT NULL,
    response_id text COLLATE pg_catalog."C",
    duplicate boolean NOT NULL,
    superstep integer,
    key text COLLATE pg_catalog."C",
    origin text COLLATE pg_catalog."C",
    edited boolean NOT NULL,
    held boolean NOT NULL,
    replays_step text COLLATE pg_catalog."C"
);


--
-- Data for Name: access_stamp; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.access_stamp (id, stamp) FROM stdin;
\.


--
-- Data for Name: audit_log; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.audit_log (id, created_at, actor, action, target, detail) FROM stdin;
1da92d915ce08ddca7a71da2cfb0f5c9	1798890741.7408915	local	replay.started	4151f76b66bc8ff399b29bc561bbf4a4	run: 3adf46ced78f47e912ebd2c98982e66e; step: f113dfc463ac2336
\.


--
-- Data for Name: batches; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.batches (id, request, created_at, created_by, tokens, stopped) FROM stdin;
\.


--
-- Data for Name: breakpoints; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.breakpoints (id, request, hit_limit, hits, created_at, created_by) FROM stdin;
\.


--
-- Data for Name: credentials; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.credentials (hash, kind, person, created_at, created_by, expires_at, id, name, principal, role, used_at) FROM stdin;
\.


--
-- Data for Name: drops; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.drops (run_id, span_id, service, steps, time_ns) FROM stdin;
\.


--
-- Data for Name: flightreel_version; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.flightreel_version (version_num) FROM stdin;
0001
\.


--
-- Data for Name: frames; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.frames (run_id, number, base, data) FROM stdin;
3adf46ced78f47e912ebd2c98982e66e	0	\N	\\x28b52ffd60360f052f009a48800f48d0d856071055e20be3056573d049984ea4078b46d9c30c2f10a20d7c3788884889644d1b4c614912b9a0dccc88035dee068c4d2bad11da639a0e916c92f120ac1d50f1a819b35f06ef00e100ed0020eee677f3dc18c320744053afd49d52e9d1738b26a9773606f1b3803a0e6ea90071fa2a9da6bfc2add0921b6a727595659233375425e4394517c095aa5df73441c8fa9ea2cf52d39aab20dc616954a5327529e00ee81a557d37c9035742f8fc3401dc978b9b244fa9c04d10de68c9a2c346d03439375ab2e4e8128507eb0b65df4fb545800a3f784cd82829c9a488c1360c821a500941aa622ed3ca8b184a9c60b9ae74a80185090729e0ccb55684c35a8bb2d6da7b652e812b7423baba5ea1e7582affd1bea322cbd1c0457073e88e2ef32453f47b0adc03973f7af6f4e5c65cbfd266e937d9837e2a736fee871be62972fde8cc65207e57f7ffbccc25f0acb3446ad17c95cd9d1096e7d9b540b1c999f2f3e40b65e84b852e82908d440a4d96182c02020dec0acd881ca1d48a520162f37b27511fdcc217e7eae4cf7be1ea69990662931439c64eeab9d2b875e162e8ea79225cbd2ccb328859674f31b696a56a82183c3bb8b34d8da6d2f24d53ef6c8cbd8a7610bf9892226ee9dcf00242bbf92cc275c51957cab28c41fc6aa97b7030864bbd22f773cdc2186ac529aeed54ce5976ea3a923e9d3e52963d1329eb9389f4658e7bbbdb30883989318c31ac99b24cca79803e47cf07dc54c717810318fd5455af4f4846a9f27355427071c215c5cd17c54f4b3d82b8d42437fbab502d8a1d1537aa9e29ffefbf1fbd6f34a5bcfc1d37622b1e77d6ddf665272f3f1fb909c32b6de296e8c615e5b882642051c2c2ee1bccd385f82bb2db4fc7f11477576dee823085b9026a2e84d0e72c471ef4f4119fe7ec31c902d740850017464148a476e122e3a3ca17ca5218989a9bab8014aea81585615263155fb2d48ee16a4001a4591caece0a4c34e38a6a887a88b688680ec981ce17ca80346b244af2c088102b4141578814a9820d5c1a0ae18a75967d9cdb3cfd994c9cdb233f376e2db80d7278dd9a8b829d115d4065d6126071d2a9aee3b8fcedd776a6396bad77e2292ffb6cfc346ff3f1d36edbb4adb7ceb447bee53c5a525beb8d5c4b6ddc377e3f026996d5b8acfd696bdf6f79e3bacfda4cd332ee994ea9d4d865fe6996cb3b67279eb7cfdcd7799db5d65a4e5adb4d6badb5d65a6bed296bdfe551fb3ed3f4ee4c2d5c6476d5b63802724743464776f67e679c77dadf46eaba3145cadb6622e54e4b914cda6bdbc6650f3920a9b1918d3bc2310212f69fefab4a77dd35d7fd57185b5b20fe32a55155458e66268198f5288ca13aa9d18e5ba1a01b82b103850580c1a801b162081999111191309a82a40340424210a2323b12e0323d468214239210420c3284442410924092284892a4701a02d0fabf23c1e90c016e0e4af187781130b3c5924f8e12e6bf2b2bf20369b0eaab40a97790e9b1efa8c9105f6925b5b254af975259a9470cbb3d559f13da82a894b91eee5821b3c28dd192454e8768c0db84b81b85790470790cf37d24c219fb98927a42a5ad94d5eb403f2de5874ab909ce59239f08548cc31011201d55892f380af315085e5ab21370f24524089c376084627528c8651416c97217297595b05d27c4ca36b1aa610413ebf3c5c3e0eb3d189ad3f4e8ecc1ae646e27c17ccc1369335fc7322ec982167702ea8faec1386a0df993d01b246b2b68bebaaacdf0a8acfe15e8326303f5bc93145292da651bca033240dc709fe08145dc50e010f6370ead97c03c986b6b2f0f10326eed89f362b6e5f61381db898504ca0983dc2836b7071d910cf197c04471b013405f72065696bb4331974413b3ffa879a054dcdeb04c40041ecfe038ac715ad6ab97cb560443c340c5b6c85f6ab9271f2d38b7b6c3a388ede6ef298f2c3c872a4c1adc09f024bc93ead826d245bd19a38f1a50e09995e8a9432d4cc72b1ac79a85c1514b82a599f2877578bca271dd75ca5df5789d0e3b33f0abd95d5876c84c813cc2ae1a2bfdac725dbdafa150d199d1209de11979c65773ee3f9acea9
93daadafcb37451994a89d4f7d5566e9	0	\N	\\x28b52ffd60690b3d2d002a4bbc0f44c0dc54075cb6854f9b21cd621ba7f8f04856505c17da50b308c56eefffca64b689f921dfca2492401a745845d9d58545d6c8761701bb99d7cb231688b50b22f1cef3f6cbf300ee00ec00e509df546515541d45f1d1c65e007fca9005509d68c7fdcc01ab4da80a2279196aacc03600b1edc29e9431efb32bdb38cfc65615eafb390ac224eacd055604ead76699dfacb1b6e2a36934cb08a08d7d107e47f3c7f802d6002fc78ecd4795a31187fc4d37d6024896650760692acdc79fd1019b030eb9a51e1c31607a98087243c593b13447f79b343b40a23ce91181e4c6aab919b8e494c8b19281aca9beec1429091f4576e474e8ae2c51a245878dad55a649adb5546badd616b0062a199c50d5f1c92cf788fc37bb8f69243702cbc05e3276a6e2e5789a0f74c02eb0facdb29f34b6a6fa13e6a3cf2390f967018b6343d898857d978fa1fe5ea22f48a2d4baee771f2531d0842bba243e8df935465d5129bda2c6b2785d9645e2381e4c22793cd6d5693c1726693cdeb5e92e73d9fdae1eafe85ed1c534ebe2e9d131754e7ce765bea23be2c3c7f109f5198dde2c73c847ec9351417dc24db1f8eef9267c9e7fbaa9900d1bc2111212c209998f424f2ecbb08c334ecb5b67d7b57d50d83499382607580295e93b1f2980af4b6e4405931248ae60f164ac208c9ad919636454218b891f5fcd9d59a0232589171a34be3881d2e522b0093a5a5e00d38b2dcbd35bd6614fd3f496f7fdeeeb32df94030ba10a323bff0b4cafb58d2cd2fd6ee7681f48c222c76ddbe5e5c7b2853712d5e569c4c04e00d392e61f867f92787f97c4a3e6fd4d260ec36e86d944cb53bff7deefcedb9ad85dcf6d5b94de9d2fcc659e45eaaed75b6b27cc6f2aa4c38678544836a0488121f70ebc9411fe69ecf5cfbdcb3077f4c63a004f017680022b01845192fbc72c6184ff5302f1f18045b013c00a6800f690c801628b27639d02769484e9336e10a8e2228094b4c4e2bbfc7b1f4d183785631b547d8cf13c605a4a4ba23be2cbe24914da35580e2bc0b4b32cebfa2eaaece715a52489f2ef0661d457f6cf27736c8a27f99c639f7c458f9afdbb1f9e6378531eec871660da05b512a0a9b52369b1b3deda1ed665bdffacdbc322275e5ad644bc5d5656475c6bf5a9b5eab1d6ce6badb5d65a6bb7b5a7691a13b3cddbdeef208caa9f69ef5dd6e65d5bfe2c73b5d66a6198a53b8d248a9bbbb487bd9061d51ee33b4f4b26dc71c71af73f5d514a8ad8444de3e665c6be8bfad2d57f42cf376f1fb1d96f6a86889d393233054c4ba26bfe89a21646255303ecb6871fe3304d5fdb7b38d36358d90be003f039ee319247f232a6c5c72eef3b6d933afd99d3b6c6d92e35ac6d51bcb82d8b1e267a5eb637298b1c2772ddbeb64bd3b1b7d26380aaa8c128c5904264444644829991441d3042421422331f12403345877288093819994002991189466171410bc31cb287dc5a327bcf63bc76464671908e3a44ae6fc7fb43d4ff3faf96905bb3f934c5b96767663647f3afe27cbceeed8939c06d394c97b9a272b44197c99144d98d4228e2c3bcaf5d403a10c48fe383c13026398e6c8f010b748569507e49173dbc457015997e58b620ae03a25bd8ab19e4aea529bb80c07f8a230fadb5c149b9240cec9f7a596c0b441b08da7c0d981cb6079e3c636fc62efa5ac69b2b8ced1c8dbef3ab4b060d0741f8b144bfde14346a4b581ce8f2cd4615386f67ab4515202f9071781a4c92757f869325a7e4aff87ab6e17f4034a0f06f7c773f430c07e9d6bcbce8d506fb7ca36cb0bdb195de58dca318582527254b4aa770ca68c6f2b6a2a61886f78a298ba3505a34ccbcad34e19a8225e5ce18c6654fd89427ffa91ddece5cf40788cb7e47076116c76fecf08b0b1f4d621d4088c173099dc17782937c8d05d228c173743be11a3e4295673c69bdb7b66eda8fc0270042f845ef405ae367f2de74ffb2a846216a737bcacda7d396620e25967ea094d267a62474ac9a17f8686ca102
93daadafcb37451994a89d4f7d5566e9	1	0	\\x28b52ffd60c9087d0500e4040209b343f258198b014aaa0394030a91032c61693a4149616966353064303938642d386332322d343965612d383733612d3637353066396532613035664ac103ad030aaa035f63317d006b0900001d00cc81330424c8fb4a48861b2fca48c88294a1078ef65b387f7078d9d738c76003e929063e143ed4422a0e022203b4561e086740f8083a8754b022aad616ba213ff0981b60e70a8004d3098f00c77d072a6a3c532815d4005050b0318541
\.


--
-- Data for Name: graph_versions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.graph_versions (graph_id, code_version, first_seen) FROM stdin;
4bd6eb9ad3a84a60	1	1798890732.3555443
\.


--
-- Data for Name: graphs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.graphs (id, service, name, module, recorded_shape, announced, nested) FROM stdin;
4bd6eb9ad3a84a60	stored	refunds	refunds	{"nodes":[{"name":"quote","kind":"node","code":"4dfde1780936a1cf","input_schema":null,"output_schema":null,"subgraph":null},{"name":"pay","kind":"node","code":"f56e17b4f97fe9e9","input_schema":null,"output_schema":null,"subgraph":null}],"edges":[{"source":"__start__","target":"quote","conditional":false},{"source":"pay","target":"__end__","conditional":false},{"source":"quote","target":"pay","conditional":false}]}	\N	\N
\.


--
-- Data for Name: large_values; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.large_values (run_id, hash, frame, byte_offset) FROM stdin;
\.


--
-- Data for Name: notes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.notes (run_id, id, step_id, author, body, created_ns) FROM stdin;
3adf46ced78f47e912ebd2c98982e66e	575fba911c0e38f8	676951e31d801c15	local	The fee is taken here.	1798890734458212380
\.


--
-- Data for Name: password_attempts; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.password_attempts (id, attempts, expires_at) FROM stdin;
\.


--
-- Data for Name: pauses; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.pauses (id, run_id, replay_id, principal, question, created_at, alive_until, expires_at, on_timeout, closed, decision, decided_at) FROM stdin;
\.


--
-- Data for Name: people; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.people (email, role, password_hash, subject, created_at, signed_in_at) FROM stdin;
\.


--
-- Data for Name: replays; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.replays (id, status, run_id, original_id, step_id, graph_id, request, created_at, created_by, owner, runner_id, claimed_by, alive_until, cancelled_by, outcome, error, ended_at, batch_id, "position", next_id, tokens, finding) FROM stdin;
4151f76b66bc8ff399b29bc561bbf4a4	ok	93daadafcb37451994a89d4f7d5566e9	3adf46ced78f47e912ebd2c98982e66e	f113dfc463ac2336	4bd6eb9ad3a84a60	{"run_id":"3adf46ced78f47e912ebd2c98982e66e","step_id":"f113dfc463ac2336","attended":false}	1798890741.7251494	local	\N	\N	local	1798890757.3166652	\N	{"status":"ok","output":{"messages":[{"$type":"langchain_core.messages.human:HumanMessage","content":"Refund order A-1042","type":"human","id":"36c7d519-48a1-4710-988a-6680011bc2db"},{"$type":"langchain_core.messages.ai:AIMessage","content":"已退款 80.50","type":"ai","id":"f50d098d-8c22-49ea-873a-6750f9e2a05f"}],"paid":{"$type":"decimal","$value":"100.50"},"amount":{"$type":"decimal","$value":"80.50"},"quoted_in":2027},"error":null,"caveats":[]}	\N	1798890742.2754364	\N	\N	\N	0	\N
\.


--
-- Data for Name: run_words; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.run_words (run_id, frame, part, words) FROM stdin;
3adf46ced78f47e912ebd2c98982e66e	0	0	'0zq29d16fbb847d0220' '0zq46ca20e92f16e218' '0zqefdc729f0e07bd87' '0zqfe9f953b2d449df7' '100' '1042' '15332e24' '2027' '36c7d519' '39c8750ce71c' '4331' '4710' '48a1' '50' '5a0c2ec915566ba8' '6680011bc2db' '676951e31d801c15' '80' '965313e92c8e2152' '988a' 'a' 'ai' 'aimessage' 'amount' 'b261' 'bf66' 'content' 'core' 'decimal' 'f113dfc463ac2336' 'human' 'humanmessage' 'id' 'in' 'langchain' 'messages' 'order' 'paid' 'pay' 'quote' 'quoted' 'refund' 'refunds' 'tuple' 'type' 'user' 'value' '已' '已退' '款' '退' '退款'
93daadafcb37451994a89d4f7d5566e9	0	0	'0zq29d16fbb847d0220' '0zqefdc729f0e07bd87' '0zqfe9f953b2d449df7' '100' '1042' '2027' '3015ab4c41b6ba9f' '36c7d519' '3a9e51d4262ea9f7' '4710' '48a1' '50' '6680011bc2db' '6c3ec5195019e43e' '80' '988a' 'a' 'ai' 'amount' 'content' 'core' 'decimal' 'human' 'humanmessage' 'id' 'in' 'langchain' 'messages' 'order' 'paid' 'pay' 'quoted' 'refund' 'refunds' 'tuple' 'type' 'user' 'value' '已' '已退' '款' '退' '退款'
93daadafcb37451994a89d4f7d5566e9	1	0	'3a9e51d4262ea9f7' '49ea' '6750f9e2a05f' '873a' '8c22' 'ai' 'aimessage' 'core' 'f50d098d' 'langchain' 'messages'
\.


--
-- Data for Name: runner_graphs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.runner_graphs (runner_id, graph_id, name, module, info) FROM stdin;
\.


--
-- Data for Name: runners; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.runners (id, principal, owner, shared, private, name, app, service, builds_more, code_version, error, started_at, alive_until) FROM stdin;
\.


--
-- Data for Name: runs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.runs (id, start_ns, duration_ns, status, is_replay, pinned, marked_wrong, resumes, step_count, failed_steps, prompt_tokens, completion_tokens, created_ns, seen_ns, version, stored_bytes, serial, name, service, environment, code_version, graph_id, thread_id, user_id, replay_id, replay_of, cause_step_id, cause_name, cause_node, error_type, error_message, tags, input_preview, ranks) FROM stdin;
3adf46ced78f47e912ebd2c98982e66e	1798890731973945061	66440986	ok	f	t	f	f	4	0	0	0	1798890732301383771	1798890732301383771	3	3640	\N	refunds	stored	\N	1	4bd6eb9ad3a84a60	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	Refund order A-1042	{"head":[0,false,1798890731973945061,-1798890732040386047,"5a0c2ec915566ba8"],"native":true,"input_preview":[0,false,1798890731973945061,-1798890732040386047,"5a0c2ec915566ba8"]}
93daadafcb37451994a89d4f7d5566e9	1798890741948303842	157350353	ok	t	f	f	f	3	0	0	0	1798890742127538371	1798890742202861592	2	4314	\N	refunds	stored	\N	1	4bd6eb9ad3a84a60	\N	\N	4151f76b66bc8ff399b29bc561bbf4a4	3adf46ced78f47e912ebd2c98982e66e	\N	\N	\N	\N	\N	\N	Refund order A-1042	{"head":[0,false,1798890741948303842,-1798890742105654195,"3a9e51d4262ea9f7"],"native":true,"input_preview":[0,false,1798890741948303842,-1798890742105654195,"3a9e51d4262ea9f7"]}
\.


--
-- Data for Name: saved_inputs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.saved_inputs (graph_id, id, saved) FROM stdin;
\.


--
-- Data for Name: steps; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.steps (run_id, id, parent_id, name, kind, status, start_ns, end_ns, frame, byte_offset, error_type, error_message, model, prompt_tokens, completion_tokens, cached_tokens, response_id, duplicate, superstep, key, origin, edited, held, replays_step) FROM stdin;
3adf46ced78f47e912ebd2c98982e66e	676951e31d801c15	5a0c2ec915566ba8	quote	node	ok	1798890732021195632	1798890732025766163	0	93	\N	\N	\N	0	0	0	\N	f	1	\N	\N	f	f	\N
3adf46ced78f47e912ebd2c98982e66e	965313e92c8e2152	f113dfc463ac2336	refund	tool	ok	1798890732038158550	1798890732039624469	0	765	\N	\N	\N	0	0	0	\N	f	\N	\N	\N	f	f	\N
3adf46ced78f47e912ebd2c98982e66e	f113dfc463ac2336	5a0c2ec915566ba8	pay	node	ok	1798890732026404680	1798890732039790450	0	1131	\N	\N	\N	0	0	0	\N	f	2	\N	\N	f	f	\N
3adf46ced78f47e912ebd2c98982e66e	5a0c2ec915566ba8	\N	refunds	graph	ok	1798890731973945061	1798890732040386047	0	1854	\N	\N	\N	0	0	0	\N	f	\N	\N	\N	f	f	\N
93daadafcb37451994a89d4f7d5566e9	6c3ec5195019e43e	3015ab4c41b6ba9f	refund	tool	ok	1798890741983024578	1798890741983224413	0	93	\N	\N	\N	0	0	0	\N	f	\N	\N	recorded	f	f	965313e92c8e2152
93daadafcb37451994a89d4f7d5566e9	3015ab4c41b6ba9f	3a9e51d4262ea9f7	pay	node	ok	1798890741966818259	1798890741983434928	0	538	\N	\N	\N	0	0	0	\N	f	2	\N	executed	f	f	f113dfc463ac2336
93daadafcb37451994a89d4f7d5566e9	3a9e51d4262ea9f7	\N	refunds	graph	ok	1798890741948303842	1798890742105654195	1	93	\N	\N	\N	0	0	0	\N	f	\N	\N	executed	f	f	5a0c2ec915566ba8
\.


--
-- Name: access_stamp access_stamp_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.access_stamp
    ADD CONSTRAINT access_stamp_pkey PRIMARY KEY (id);


--
-- Name: audit_log audit_log_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.audit_log
    ADD CONSTRAINT audit_log_pkey PRIMARY KEY (id);


--
-- Name: batches batches_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (id);


--
-- Name: breakpoints breakpoints_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.breakpoints
    ADD CONSTRAINT breakpoints_pkey PRIMARY KEY (id);


--
-- Name: credentials credentials_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_id_key UNIQUE (id);


--
-- Name: credentials credentials_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_pkey PRIMARY KEY (hash);


--
-- Name: credentials credentials_principal_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_principal_key UNIQUE (principal);


--
-- Name: drops drops_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.drops
    ADD CONSTRAINT drops_pkey PRIMARY KEY (run_id, span_id);


--
-- Name: flightreel_version flightreel_version_pkc; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.flightreel_version
    ADD CONSTRAINT flightreel_version_pkc PRIMARY KEY (version_num);


--
-- Name: frames frames_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.frames
    ADD CONSTRAINT frames_pkey PRIMARY KEY (run_id, number);


--
-- Name: graph_versions graph_versions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.graph_versions
    ADD CONSTRAINT graph_versions_pkey PRIMARY KEY (graph_id, code_version);


--
-- Name: graphs graphs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.graphs
    ADD CONSTRAINT graphs_pkey PRIMARY KEY (id);


--
-- Name: large_values large_values_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.large_values
    ADD CONSTRAINT large_values_pkey PRIMARY KEY (run_id, hash);


--
-- Name: notes notes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (run_id, id);


--
-- Name: password_attempts password_attempts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.password_attempts
    ADD CONSTRAINT password_attempts_pkey PRIMARY KEY (id);


--
-- Name: pauses pauses_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.pauses
    ADD CONSTRAINT pauses_pkey PRIMARY KEY (id);


--
-- Name: people people_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_pkey PRIMARY KEY (email);


--
-- Name: replays replays_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.replays
    ADD CONSTRAINT replays_pkey PRIMARY KEY (id);


--
-- Name: run_words run_words_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.run_words
    ADD CONSTRAINT run_words_pkey PRIMARY KEY (run_id, frame, part);


--
-- Name: runner_graphs runner_graphs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runner_graphs
    ADD CONSTRAINT runner_graphs_pkey PRIMARY KEY (runner_id, graph_id);


--
-- Name: runners runners_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runners
    ADD CONSTRAINT runners_pkey PRIMARY KEY (id);


--
-- Name: runs runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);


--
-- Name: saved_inputs saved_inputs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.saved_inputs
    ADD CONSTRAINT saved_inputs_pkey PRIMARY KEY (graph_id, id);


--
-- Name: steps steps_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_pkey PRIMARY KEY (run_id, id);


--
-- Name: ix_audit_log_created_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_audit_log_created_at ON public.audit_log USING btree (created_at);


--
-- Name: ix_batches_created_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_batches_created_at ON public.batches USING btree (created_at);


--
-- Name: ix_credentials_person; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_credentials_person ON public.credentials USING btree (person);


--
-- Name: ix_password_attempts_expires_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_password_attempts_expires_at ON public.password_attempts USING btree (expires_at);


--
-- Name: ix_pauses_replay_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_pauses_replay_id ON public.pauses USING btree (replay_id);


--
-- Name: ix_pauses_run_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_pauses_run_id ON public.pauses USING btree (run_id);


--
-- Name: ix_replays_created_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_replays_created_at ON public.replays USING btree (created_at);


--
-- Name: ix_replays_original_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_replays_original_id ON public.replays USING btree (original_id);


--
-- Name: ix_replays_run_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_replays_run_id ON public.replays USING btree (run_id);


--
-- Name: pauses_inbox; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX pauses_inbox ON public.pauses USING btree (closed, created_at);


--
-- Name: replays_by_batch; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX replays_by_batch ON public.replays USING btree (batch_id, status, "position");


--
-- Name: replays_by_status; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX replays_by_status ON public.replays USING btree (status, created_at);


--
-- Name: run_words_by_word; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX run_words_by_word ON public.run_words USING gin (words);


--
-- Name: runs_by_arrival; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_by_arrival ON public.runs USING btree (created_ns);


--
-- Name: runs_by_original; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_by_original ON public.runs USING btree (replay_of) WHERE (replay_of IS NOT NULL);


--
-- Name: runs_by_serial; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_by_serial ON public.runs USING btree (serial) WHERE (serial IS NOT NULL);


--
-- Name: runs_by_start; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_by_start ON public.runs USING btree (start_ns, id) WHERE (start_ns IS NOT NULL);


--
-- Name: runs_by_thread; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_by_thread ON public.runs USING btree (thread_id, start_ns) WHERE (thread_id IS NOT NULL);


--
-- Name: runs_by_user; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_by_user ON public.runs USING btree (user_id, start_ns) WHERE (user_id IS NOT NULL);


--
-- Name: runs_in_trouble; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_in_trouble ON public.runs USING btree (start_ns) WHERE ((failed_steps > 0) OR marked_wrong);


--
-- PostgreSQL database dump complete
--

\unrestrict IAK2zGuQxysceeompxMet21zSOUZ5MpWbHF70qm8WBP4sQdZYiJIYx6VpYphnQW

