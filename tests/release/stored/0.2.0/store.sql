--
-- PostgreSQL database dump
--

\restrict bxeG8ac0iwzj2VEJqa0Po8QYNZGE0ZCL52FXCXZEKDbvhGlUEHOOfawf5TbQqID

-- Dumped from database version 15.20 (Debian 15.20-0+deb12u1)
-- Dumped by pg_dump version 15.20 (Debian 15.20-0+deb12u1)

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
-- Name: alert_deliveries; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.alert_deliveries (
    id text NOT NULL COLLATE pg_catalog."C",
    alert_id text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    event text NOT NULL,
    created_at double precision NOT NULL,
    status text NOT NULL COLLATE pg_catalog."C",
    attempts integer NOT NULL,
    due_at double precision,
    answer text COLLATE pg_catalog."C"
);


--
-- Name: alerts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.alerts (
    id text NOT NULL COLLATE pg_catalog."C",
    rule text NOT NULL,
    url text NOT NULL,
    secret text,
    firing text NOT NULL,
    created_at double precision NOT NULL,
    created_by text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: aliases; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.aliases (
    run_id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C"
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
    stopped text COLLATE pg_catalog."C",
    trial text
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
-- Name: deletions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.deletions (
    id text NOT NULL COLLATE pg_catalog."C",
    deleted_ns bigint NOT NULL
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
-- Name: early_scores; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.early_scores (
    key text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    author text NOT NULL COLLATE pg_catalog."C",
    number double precision,
    label text COLLATE pg_catalog."C",
    comment text COLLATE pg_catalog."C",
    created_ns bigint NOT NULL,
    received_ns bigint NOT NULL
);


--
-- Name: failure_sightings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.failure_sightings (
    group_id text NOT NULL COLLATE pg_catalog."C",
    environment text NOT NULL COLLATE pg_catalog."C",
    code_version text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL,
    run_id text NOT NULL COLLATE pg_catalog."C",
    noticed_ns bigint NOT NULL,
    regressed_ns bigint,
    regressed_run_id text COLLATE pg_catalog."C"
);


--
-- Name: failure_states; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.failure_states (
    id text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    changed_ns bigint NOT NULL,
    changed_by text NOT NULL COLLATE pg_catalog."C",
    old_versions text NOT NULL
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
-- Name: prices; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.prices (
    model text NOT NULL COLLATE pg_catalog."C",
    input double precision NOT NULL,
    output double precision NOT NULL,
    cache_read double precision,
    cache_write double precision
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
    ranks text COLLATE pg_catalog."C",
    external_ids text COLLATE pg_catalog."C",
    caller text COLLATE pg_catalog."C",
    scores text COLLATE pg_catalog."C"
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
-- Name: score_rules; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.score_rules (
    name text NOT NULL COLLATE pg_catalog."C",
    bad text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: scores; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.scores (
    run_id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    author text NOT NULL COLLATE pg_catalog."C",
    number double precision,
    label text COLLATE pg_catalog."C",
    comment text COLLATE pg_catalog."C",
    created_ns bigint NOT NULL,
    received_ns bigint NOT NULL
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
    replays_step text COLLATE pg_catalog."C",
    provider text COLLATE pg_catalog."C",
    host text COLLATE pg_catalog."C",
    extra_usage text COLLATE pg_catalog."C"
);


--
-- Name: suite_runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.suite_runs (
    run_id text NOT NULL COLLATE pg_catalog."C",
    suite text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: suites; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.suites (
    name text NOT NULL COLLATE pg_catalog."C",
    description text NOT NULL,
    created_at double precision NOT NULL,
    created_by text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: triage_queue; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.triage_queue (
    run_id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL
);


--
-- Name: usage; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.usage (
    run_id text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    tariff text NOT NULL COLLATE pg_catalog."C",
    day integer NOT NULL,
    calls bigint NOT NULL,
    prompt_tokens bigint NOT NULL,
    completion_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    cache_write_1h_tokens bigint NOT NULL,
    input_audio_tokens bigint NOT NULL,
    output_audio_tokens bigint NOT NULL,
    web_searches bigint NOT NULL,
    start_ns bigint NOT NULL,
    serial bigint,
    is_replay boolean NOT NULL,
    status text COLLATE pg_catalog."C",
    name text COLLATE pg_catalog."C",
    service text COLLATE pg_catalog."C",
    environment text COLLATE pg_catalog."C",
    user_id text COLLATE pg_catalog."C"
);


--
-- Data for Name: access_stamp; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.access_stamp (id, stamp) FROM stdin;
\.


--
-- Data for Name: alert_deliveries; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.alert_deliveries (id, alert_id, subject, event, created_at, status, attempts, due_at, answer) FROM stdin;
\.


--
-- Data for Name: alerts; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.alerts (id, rule, url, secret, firing, created_at, created_by) FROM stdin;
\.


--
-- Data for Name: aliases; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.aliases (run_id, key) FROM stdin;
be7c86fca5f36c8d453f94281bf9727c	01a2defa12ac779098d9a5390dff8c8e
\.


--
-- Data for Name: audit_log; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.audit_log (id, created_at, actor, action, target, detail) FROM stdin;
a3f15086446dfc5f6502db513e40ca08	1799037262.6447852	local	replay.started	259b2b87e6397c736f02ce9b69f8ab96	graph: refunds; at: pay; run: be7c86fca5f36c8d453f94281bf9727c; step: ef8d7ecd786e4d9b
\.


--
-- Data for Name: batches; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.batches (id, request, created_at, created_by, tokens, stopped, trial) FROM stdin;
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
-- Data for Name: deletions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.deletions (id, deleted_ns) FROM stdin;
\.


--
-- Data for Name: drops; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.drops (run_id, span_id, service, steps, time_ns) FROM stdin;
\.


--
-- Data for Name: early_scores; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.early_scores (key, name, author, number, label, comment, created_ns, received_ns) FROM stdin;
\.


--
-- Data for Name: failure_sightings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.failure_sightings (group_id, environment, code_version, key, run_id, noticed_ns, regressed_ns, regressed_run_id) FROM stdin;
ef97e63de24473a0		1	["refunds", "stored", "bad_score", null, null, "helpful"]	be7c86fca5f36c8d453f94281bf9727c	1799037260615776826	\N	\N
\.


--
-- Data for Name: failure_states; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.failure_states (id, state, changed_ns, changed_by, old_versions) FROM stdin;
\.


--
-- Data for Name: flightreel_version; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.flightreel_version (version_num) FROM stdin;
0006
\.


--
-- Data for Name: frames; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.frames (run_id, number, base, data) FROM stdin;
be7c86fca5f36c8d453f94281bf9727c	0	\N	\\x28b52ffd646b104534000a53981146b0dc56079c617f943eed78839b9612c6ec15cb6f381535d7349ff1d9dfc040949446b422085919d904ea9c8cd1b602cf13b6d79e5f5a7c492489a1a9b016a84541ba35b35f060e010e010801dee955e677d2e06f3cf55f16f33eb396b3963b6fe34e4112d6dfab2a61a72d7f1259cc3dfd9eaa66d6f2081062aa5dad100af5ab6a92e9a985cc2ce67f1df59e0c5b2166f65b9a65df9561242c98a425ebed2b3d733069cc38a49630808c6dbbee6c83f1f59d5dffd5b23a9867147ae9b5d54a354a0017e87a6d7d4fcf05b8c2f85b4d016001d94ecf21140e6e30e6f8d02468670d911714309af40849db77b57511e047078a0c301680c848b9c9579c3c10c3938448999b0cc6cac6810f0f0c1d70a06a86b4a901e3490ebeb7c4e3decbbaf75e8c0de0031969a79475ed5a558e42ffd72ed43a518e0033c01c099bb2543dd9f58970f002bc7f553b2b00df64efd229eacd93687dd600dec122701c541ce997070c828556ba814b394a424a5fd034e861234c48da8ef4cb54aa22e189113232649841b2644c468013f88cb1acb72ddcaad4a743cfdb2a936fd5cc3007180237665827f3b939a5ec084d5572eb5f73f003f27b6bbed11bc007fea5a24e4da6df52802f8ca8aa762d34724c39d326246dab809f1f2352232c3170a0b9c95c4c6c0812e360268854c6582bc49c7eefe75a946119f764fd34fa6f8c7dddd689393dc99d35b0555d3ac332600dbd55538cb16fdb364ecc2fb5b3598ba1689b8a5954bb2864a67a2d59f4d3540b9959fb76ed627e923dc90c0381c7ec68ede9b71863b1bca950dbc665317f8b6aa29eac6554bb4ef3b77e658d15cbdfc7c3ff705ba9b4772af7079eb85f055b0fb6807d7e7e32769f24aad3f5bbd177184917498a3ef8076b3fa81068bb55178a01ee1963ac9d3e493e8b6a2e66549f3beddf5a3549f69534d75665f79ba9556a9726f752af2ab7fda8f0c3e75fc8bdf2e37ea5e25a2c73cef3b459a6ccef744a7f208a9b9c5ea5c20dfcb8df7c7b5a76e934c34a4a70894986658389134066ef90aa2fc8779d9d2d5257ddf5becf72ae92666f156007e3d10b0504f4ac7ef45720b6b3df23e00998c24f858c7d53a32fb29f298631a84b162b251840092710c8ba26f7f7557db9288cec004c40074f188b54940fad6a11f9432a517ae260043f01f0009e710c102a4127b6a40113923676c04d881dcc731a63ac184bcba7ce2b1e7db55d030ef7e2ecf0385e6e20dfab8e77ab4f99f7de0fdce5b7fdc6c3ee33377fb60cb7f72bf0dbe67f1be47f4f7defc777e879bb2b53aa9087cf8ff4ebaab6a74a7929bd3fcf0b9ff3eeddba6edb9f0796255f713becae6996a5c979afb95409eaefefbdf7eef3de9ede7befbdf7de7b41aefb15c7bbf0b74e9b2bcfc58bedc63a933415c1a623a628a6ea03bde754a0c757a7d5960a4fba04bd13b7cd3fe9ade3dcaafb1041e2a935930e6ce2612a3276a3efb196eebabf2b6b3198981f2df5dab64e9e722731bf9e9535563ff5da338c24039366f86069797db66d71918d074d90f3bd8529953e851b0c4f5bf87d275377dc49f3df9de60280cfa8e130e510323222222201690a9a0e40424290a1323b126022818e04298c5064082108111291882490240a9224291c1a02d0fabf2341700621558e88e2bb8f0f13734528e1bd3785b9413cae344f05837ac7991afb0635a378f68be39f77b8f26d0a2f5d62194405a566568b5bed4a4bb80b9c9d1a6e9c16cc983d40334e93d36cd3729fcc87c51a4af034df0833f60571193e225f1cb9417c338fab4495721206d6868b5852f4dd4dbf91f6fa171e3cb28977908c60965a912bd39c28c12e6c6cd91765b130e35783a66f48381381fccb763d37c50d2450fd7f313bd9ea7caa13fa42277b4c9c6432cc0a2925d1a9ce595067233d799e8eefc8300ff3bc0547be1806cd6bb4061ad9f3ffe9dab6822433187d2eb7438f4e555efc719e2369a1c9d804ce9edb14024fa8adfac0b1fd97235ae33a62cf90515e324ed0fd214e965b0818544da385b11c26f8103a356e9957621ef4b0d59adb00bbb1cc4685633fc4cb337b5e7b8940e479c387df89ccc7a801b6e79d4a66047c3321ef77c268979c9195edebc0e992d704ac3d6a1e00e5fb730328829c67b00f9638c9ea1533b26d87d1c6c0539a98af1ddb1b1cbd8f7b957b3f62a7e687290f2d8c833fa60477ba3c55264649b5382accc66754b50720042516edc05bf3dfaac7b2ecd540fb920e6c264fc3923e3ea1b1daf5fe52b5ab3b346166a2af0d76fdec49995a7e1445f58bf4f9e2ea253ef24fa5674627778ee161d808cbabe61c3fbacdd3ff7842ea
c9755ea0b1be47ef0545e9017f84a866	0	\N	\\x28b52ffd6426150d45008a6c4c1645c0da56078800085b2acb99cb42eab20c6066871d87610886a1b0dfbb79512c4a6a23da680a4b229bfcf20a1646d8cea99a22db6b646fff45680bcd3600008b0f8b7260114968013d015a01ef819f2effd3a0f940adbcae566946752e81d1ea777a6a185fab291612667a782a44086fb2a1dc12f18c1862f103c08a30468ee7402051614266c78e324fa48cf10457c16ed59df1e539cb428de2be1c769d4695a68bfe5a2ddd25e152180dad3b7d6d7c79863a65a08bbed3566565778dee82d16e5be989e0ee8c412ace053062db9d370b61c410e08c86d05455e9bce0461851ba43711d97f5d775e16b1d823b1ab57eb3a7a18cb67e6d70f1a85faf6af96bcebda3f45c9dab6a61447027a87eb7e5e3f802d740aa9e3bafdf524f6756a5bf62704b23aaaa1bc01530d2e919743a70218c5066783d0fd6dc000326491b1ee14da6d3d6fc55004fcfcdfb38e3658828c771b491c2a6ca0e23417246a6921e3a6eca900880c60415274768b45a105c0cbb718261580ac330ecde02d7c0e8e601ce6867d6aa9a27f47fdd40ab1335135c0757bbb9a251aa9eecfa370edc0657ffaa6e56c0cd193d2ba7a72fcf1bebb305ee839be2061f873fcee777cea8638f137db3eb69a2a7e9d88772cb4557aadb321f6edb36ac6ddba3ad7697ce5c0a350c6af8d3b0c7e10d6b38ebbe2ddb40e750cab4d20e9a5967f923501a7ba2af54a7614ec39ba6e14c0b31883fec6114ee3c1527be06a97e9f19fe879987ca9d89d41f68d2deeb4c8f2a3f53063f33b9ff4aa9ba22b35aa092e317ebf7e93835f4419fe36477796a17dd5dd84b5b9769a61ed24a6aa14fc7eed8bf35b41d7bde59e7fd2cd5b3a9da629d5dad59284885e653ebecd877fa3b55cbf454e9df6a6b439fb95572ec25f65799659f55fa16cd37509be8fad3b5ddbf3a4e39f8bdf991a0699219588625e88e3f4e741f95e538f542d1363dd9271da732a9a22bc7af6c139d7566b47497e8ec4e9fd5aed6ec3813bd4c5bd35d3ea2b3289a4b77e96cb93a5d46eca727aa2366c47980b37eab65c9507701e6179a1df969efa1dcd4ba2e972457fe96b9fc8127b3d4b2c78519f869af4ddd617fada6eec2897271a68cb8887801a343b949a46a0ed5b3cecd0aa9eb8167cbdd76e8f06c7ef4d70eec667f5bb8172e061e0d23f6cb8cb654fb4c3f8c3d5fba64715123cd950b3aa39d57b5c5c230b203aece827b611452513368558554076e029e00774084306309a02f6a0478086f3276c03dbd523ea2a7bff7b90ab9ebc18d30da278e378dafd42b85fdccee13e28e9031bebe2ccb34d15bea4b54b70854a67925d14fd30c543afe76dda2abd853e5ae12f7c4cff8fa3610bfdc45cfe0d8b5bbe8a2783afdaa96aaf4cc40a58b195c38412e8e101c24a58ac19530be9e45b329ba69aaaa0f525772b7aa6a9b8fbefc95e2c0e1c521e5b36ef6c7b5f341ea8df43c91b0ff9cd97f767c48a2fff88f8b442291482efac7397691830892b833945b24f33deecbb555d9d68975d181766eb90b3d5515759c4a0518b660a8ebc2cfec3cb0cbbe0bb90f8561d8076af2cb3e33c3ed2bb5f92ca6755a86f25020f99fce422ec3ce8c61188661fac4300cc3300cc330ec3375d8757a23395468866f0ee516866118966d5ba6bf0e2449d3d374b8d9c891612fd1922b6a22b242866106c38c32b5b03385a4479abaac3b9356e66ce25e6b8ed33647d1239e198b885c5111d19271e358e5edf8e522f3daae4e3355cbd6eb67b5ecafee73e675bb4b94e48a9688aa8caf14f6f5d9b6bd423740ca6ffb4293d4c0ad0b4d0ed569b0f43813954bd303cbef4953f542328366e891e1975b667adc577e21e7fd07921b19a236d2f5913ec511243dedb72fcbdcf79936ad234d61997d265d929a299bafb7ac6519ee86bbc3c33362f5b9fec6f124c64e33b5b7999bf75c09026db5ca3a39b819c6574aa7af52e174ff6acd2ad55e55bed25f721ea7c9d2ecb8479199fe53f8e1078134a801ad620a191111111111491275510404419873ce623e12c042818ee5308724414464021911094424282e4852a81c160b54392af9c5e51a7db299dc98aad5212b2a4f509483d23189c985641d38fc4b643a0072b84001139357f31d9d174817a6bfb3f176c1c9163944b4839ba238b5c0332dc5c4afe0c6b68ad6bead10ac597f80fb4552f1c5ac0b4b2626e723204f16612f80ca68913a7e6a081d434ae1436f50d5b83a81373a207bee86bf8f31e9d086971ab7e7043de23d277f4c01bc2f647a8721bcfce66c15a31760100c2f3c1d7c9bef5db9689a1819de6b4e308374afc52816855030f7b75a9f27203625359ef7a66066468e68eb0a8d7b8053227a18b3522ad2f9a2798651651f252aa3bd07a3c8fca61c8bcf15c66f2728ad91f17c3a893534a9fc802d165f9a1384ae7093c10be5283618220be9e5e92cab26539cc9232702c1ef25ce2a0b8f35c826fd11072c12bf81c0e2df01161133f2a4e8e2e1ae430e94e5c8a3bca9b5cfd88db0bd3bc0fcf318fbf90c77143a7bed012f649a28384e9c81444bf5ae7e42d50fe26696a11de413b551478461435042aeae0f29438e20d0943acfa514eb7e41ada240a44c69d6db084c7e2b544262593b5750af878c567cc01ad800d1fff95542892ae44542f9e558f188c689759cdb0a8a49c4185918aa4a21691ea8cccb4f94a035890e95ccb6e4c2dfb32b5c1d596605027a0833dc999dbc6d0371a180c975450fd0cea8171efd4f5b06ee4131bf9581e78acdfaee754653fd9784e45cd21015d658c36f9c760f8198fb503a482e9bd2d3b6bfe331623e0ffbf7fb63d28b88c18a24db9c4e8b49fc61f02ddd6f7f2968bc2abc4d55d1886385526a7a9945c789821e1086944a19daae8d9b07d97a8b891be99f3dd9db111558adfffc83369495b951a6aad80b3654ed7a956546fbfdf163b180e78943e7517a03464197974e14388b71ddba6690575f6ad51965b923b95863d9f4039c5041a7b687ffadaa4edeab3069cfda1663ab02273360a17abd07a5b5a413efe7ddc65ef4a010567369f258d3b10459270bf396400ff4690f13deabe66d3e5a2350019165ddb8
\.


--
-- Data for Name: graph_versions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.graph_versions (graph_id, code_version, first_seen) FROM stdin;
4bd6eb9ad3a84a60	1	1799037260.627152
\.


--
-- Data for Name: graphs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.graphs (id, service, name, module, recorded_shape, announced, nested) FROM stdin;
4bd6eb9ad3a84a60	stored	refunds	refunds	{"nodes":[{"name":"quote","kind":"node","code":"4dfde1780936a1cf.87a3a2ec3bca441f","input_schema":null,"output_schema":null,"subgraph":null},{"name":"pay","kind":"node","code":"f56e17b4f97fe9e9.ed0b5e34fcbd363c","input_schema":null,"output_schema":null,"subgraph":null}],"edges":[{"source":"__start__","target":"quote","conditional":false},{"source":"pay","target":"__end__","conditional":false},{"source":"quote","target":"pay","conditional":false}],"code":null}	\N	\N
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
be7c86fca5f36c8d453f94281bf9727c	00742a596ed9d8bd	e7a8b31ae41cbbcc	local	The fee is taken here.	1799037261053220434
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
-- Data for Name: prices; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.prices (model, input, output, cache_read, cache_write) FROM stdin;
\.


--
-- Data for Name: replays; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.replays (id, status, run_id, original_id, step_id, graph_id, request, created_at, created_by, owner, runner_id, claimed_by, alive_until, cancelled_by, outcome, error, ended_at, batch_id, "position", next_id, tokens, finding) FROM stdin;
259b2b87e6397c736f02ce9b69f8ab96	ok	c9755ea0b1be47ef0545e9017f84a866	be7c86fca5f36c8d453f94281bf9727c	ef8d7ecd786e4d9b	4bd6eb9ad3a84a60	{"run_id":"be7c86fca5f36c8d453f94281bf9727c","step_id":"ef8d7ecd786e4d9b","lines":true,"attended":false}	1799037262.640028	local	\N	\N	local	1799037277.640081	\N	{"status":"ok","output":{"messages":[{"$type":"langchain_core.messages.human:HumanMessage","content":"Refund order A-1042","type":"human","id":"7e3f0e8a-7c5e-46e1-87db-4a5609ee9f77"},{"$type":"langchain_core.messages.ai:AIMessage","content":"已退款 80.50","type":"ai","id":"2133dde3-aac1-4da4-b6b9-491f5a98a99b"}],"paid":{"$type":"decimal","$value":"100.50"},"amount":{"$type":"decimal","$value":"80.50"},"quoted_in":2027},"error":null,"advice":null,"unfit":null,"paused_for":null,"caveats":[],"files":[],"more_files":0,"unfenced":null}	\N	1799037262.8443978	\N	\N	\N	0	\N
\.


--
-- Data for Name: run_words; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.run_words (run_id, frame, part, words) FROM stdin;
be7c86fca5f36c8d453f94281bf9727c	0	0	'0zq29d16fbb847d0220' '0zq46ca20e92f16e218' '0zqefdc729f0e07bd87' '0zqfe9f953b2d449df7' '100' '1042' '2027' '41e9447da34354d5' '46e1' '48ba' '4a5609ee9f77' '50' '6f4851e4875c' '7c5e' '7e3f0e8a' '80' '87db' '9306' 'a' 'ai' 'aimessage' 'amount' 'c3e62f26df80bf14' 'content' 'core' 'decimal' 'e261f20a' 'e7a8b31ae41cbbcc' 'ecd1' 'ef8d7ecd786e4d9b' 'human' 'humanmessage' 'id' 'in' 'langchain' 'messages' 'order' 'paid' 'pay' 'quote' 'quoted' 'refund' 'refunds' 'tuple' 'type' 'user' 'value' '已' '已退' '款' '退' '退款'
c9755ea0b1be47ef0545e9017f84a866	0	0	'0390d7eb85650141' '0zq29d16fbb847d0220' '0zqefdc729f0e07bd87' '0zqfe9f953b2d449df7' '100' '1042' '2027' '2133dde3' '46e1' '491f5a98a99b' '4a5609ee9f77' '4da4' '50' '57394e04864f7944' '7c5e' '7e3f0e8a' '80' '87db' '8c9c80bff8b7fe78' 'a' 'aac1' 'ai' 'aimessage' 'amount' 'b6b9' 'content' 'core' 'decimal' 'human' 'humanmessage' 'id' 'in' 'langchain' 'messages' 'order' 'paid' 'pay' 'quoted' 'refund' 'refunds' 'tuple' 'type' 'user' 'value' '已' '已退' '款' '退' '退款'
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

COPY public.runs (id, start_ns, duration_ns, status, is_replay, pinned, marked_wrong, resumes, step_count, failed_steps, prompt_tokens, completion_tokens, created_ns, seen_ns, version, stored_bytes, serial, name, service, environment, code_version, graph_id, thread_id, user_id, replay_id, replay_of, cause_step_id, cause_name, cause_node, error_type, error_message, tags, input_preview, ranks, external_ids, caller, scores) FROM stdin;
be7c86fca5f36c8d453f94281bf9727c	1799037260567671263	17935078	ok	f	t	f	f	4	0	0	0	1799037260615776826	1799037260615776826	6	4460	\N	refunds	stored	\N	1	4bd6eb9ad3a84a60	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	Refund order A-1042	{"head":[0,false,1799037260567671263,-1799037260585606341,"c3e62f26df80bf14"],"native":true,"input_preview":[0,false,1799037260567671263,-1799037260585606341,"c3e62f26df80bf14"]}	["01a2defa-12ac-7790-98d9-a5390dff8c8e"]	\N	[{"name":"helpful","value":0.25}]
c9755ea0b1be47ef0545e9017f84a866	1799037262801077819	22495277	ok	t	f	f	f	3	0	0	0	1799037262834430530	1799037262834430530	1	4650	\N	refunds	stored	\N	1	4bd6eb9ad3a84a60	\N	\N	259b2b87e6397c736f02ce9b69f8ab96	be7c86fca5f36c8d453f94281bf9727c	\N	\N	\N	\N	\N	\N	Refund order A-1042	{"head":[0,false,1799037262801077819,-1799037262823573096,"57394e04864f7944"],"native":true,"input_preview":[0,false,1799037262801077819,-1799037262823573096,"57394e04864f7944"]}	\N	\N	\N
\.


--
-- Data for Name: saved_inputs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.saved_inputs (graph_id, id, saved) FROM stdin;
\.


--
-- Data for Name: score_rules; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.score_rules (name, bad) FROM stdin;
\.


--
-- Data for Name: scores; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.scores (run_id, name, author, number, label, comment, created_ns, received_ns) FROM stdin;
be7c86fca5f36c8d453f94281bf9727c	helpful	application	0.25	\N	\N	1799037261061233000	1799037261072506959
\.


--
-- Data for Name: steps; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.steps (run_id, id, parent_id, name, kind, status, start_ns, end_ns, frame, byte_offset, error_type, error_message, model, prompt_tokens, completion_tokens, cached_tokens, response_id, duplicate, superstep, key, origin, edited, held, replays_step, provider, host, extra_usage) FROM stdin;
be7c86fca5f36c8d453f94281bf9727c	e7a8b31ae41cbbcc	c3e62f26df80bf14	quote	node	ok	1799037260578732438	1799037260579948473	0	93	\N	\N	\N	0	0	0	\N	f	1	\N	\N	f	f	\N	\N	\N	\N
be7c86fca5f36c8d453f94281bf9727c	41e9447da34354d5	ef8d7ecd786e4d9b	refund	tool	ok	1799037260583463932	1799037260584223887	0	765	\N	\N	\N	0	0	0	\N	f	\N	\N	\N	f	f	\N	\N	\N	\N
be7c86fca5f36c8d453f94281bf9727c	ef8d7ecd786e4d9b	c3e62f26df80bf14	pay	node	ok	1799037260580424674	1799037260585103129	0	1131	\N	\N	\N	0	0	0	\N	f	2	\N	\N	f	f	\N	\N	\N	\N
be7c86fca5f36c8d453f94281bf9727c	c3e62f26df80bf14	\N	refunds	graph	ok	1799037260567671263	1799037260585606341	0	1854	\N	\N	\N	0	0	0	\N	f	\N	\N	\N	f	f	\N	\N	\N	\N
c9755ea0b1be47ef0545e9017f84a866	8c9c80bff8b7fe78	0390d7eb85650141	refund	tool	ok	1799037262812937857	1799037262813747766	0	93	\N	\N	\N	0	0	0	\N	f	\N	\N	recorded	f	f	41e9447da34354d5	\N	\N	\N
c9755ea0b1be47ef0545e9017f84a866	0390d7eb85650141	57394e04864f7944	pay	node	ok	1799037262804688410	1799037262814856682	0	538	\N	\N	\N	0	0	0	\N	f	2	\N	executed	f	f	ef8d7ecd786e4d9b	\N	\N	\N
c9755ea0b1be47ef0545e9017f84a866	57394e04864f7944	\N	refunds	graph	ok	1799037262801077819	1799037262823573096	0	2623	\N	\N	\N	0	0	0	\N	f	\N	\N	executed	f	f	c3e62f26df80bf14	\N	\N	\N
\.


--
-- Data for Name: suite_runs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.suite_runs (run_id, suite) FROM stdin;
be7c86fca5f36c8d453f94281bf9727c	fees
\.


--
-- Data for Name: suites; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.suites (name, description, created_at, created_by) FROM stdin;
fees		1799037261.4501655	local
\.


--
-- Data for Name: triage_queue; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.triage_queue (run_id, version) FROM stdin;
\.


--
-- Data for Name: usage; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.usage (run_id, number, tariff, day, calls, prompt_tokens, completion_tokens, cached_tokens, cache_write_tokens, cache_write_1h_tokens, input_audio_tokens, output_audio_tokens, web_searches, start_ns, serial, is_replay, status, name, service, environment, user_id) FROM stdin;
\.


--
-- Name: access_stamp access_stamp_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.access_stamp
    ADD CONSTRAINT access_stamp_pkey PRIMARY KEY (id);


--
-- Name: alert_deliveries alert_deliveries_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.alert_deliveries
    ADD CONSTRAINT alert_deliveries_pkey PRIMARY KEY (id);


--
-- Name: alerts alerts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (id);


--
-- Name: aliases aliases_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.aliases
    ADD CONSTRAINT aliases_pkey PRIMARY KEY (run_id, key);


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
-- Name: deletions deletions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.deletions
    ADD CONSTRAINT deletions_pkey PRIMARY KEY (id);


--
-- Name: drops drops_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.drops
    ADD CONSTRAINT drops_pkey PRIMARY KEY (run_id, span_id);


--
-- Name: early_scores early_scores_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.early_scores
    ADD CONSTRAINT early_scores_pkey PRIMARY KEY (key, name, author);


--
-- Name: failure_sightings failure_sightings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.failure_sightings
    ADD CONSTRAINT failure_sightings_pkey PRIMARY KEY (group_id, environment, code_version);


--
-- Name: failure_states failure_states_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.failure_states
    ADD CONSTRAINT failure_states_pkey PRIMARY KEY (id);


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
-- Name: prices prices_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.prices
    ADD CONSTRAINT prices_pkey PRIMARY KEY (model);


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
-- Name: score_rules score_rules_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.score_rules
    ADD CONSTRAINT score_rules_pkey PRIMARY KEY (name);


--
-- Name: scores scores_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.scores
    ADD CONSTRAINT scores_pkey PRIMARY KEY (run_id, name, author);


--
-- Name: steps steps_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_pkey PRIMARY KEY (run_id, id);


--
-- Name: suite_runs suite_runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.suite_runs
    ADD CONSTRAINT suite_runs_pkey PRIMARY KEY (run_id, suite);


--
-- Name: suites suites_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.suites
    ADD CONSTRAINT suites_pkey PRIMARY KEY (name);


--
-- Name: triage_queue triage_queue_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.triage_queue
    ADD CONSTRAINT triage_queue_pkey PRIMARY KEY (run_id, version);


--
-- Name: usage usage_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (run_id, number);


--
-- Name: alert_deliveries_by_subject; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX alert_deliveries_by_subject ON public.alert_deliveries USING btree (alert_id, subject, created_at);


--
-- Name: aliases_by_key; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX aliases_by_key ON public.aliases USING btree (key);


--
-- Name: ix_alert_deliveries_created_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_alert_deliveries_created_at ON public.alert_deliveries USING btree (created_at);


--
-- Name: ix_alert_deliveries_due_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_alert_deliveries_due_at ON public.alert_deliveries USING btree (due_at);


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
-- Name: ix_deletions_deleted_ns; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_deletions_deleted_ns ON public.deletions USING btree (deleted_ns);


--
-- Name: ix_early_scores_received_ns; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_early_scores_received_ns ON public.early_scores USING btree (received_ns);


--
-- Name: ix_failure_sightings_noticed_ns; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_failure_sightings_noticed_ns ON public.failure_sightings USING btree (noticed_ns);


--
-- Name: ix_failure_sightings_regressed_ns; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_failure_sightings_regressed_ns ON public.failure_sightings USING btree (regressed_ns);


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
-- Name: ix_scores_received_ns; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_scores_received_ns ON public.scores USING btree (received_ns);


--
-- Name: ix_suite_runs_suite; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_suite_runs_suite ON public.suite_runs USING btree (suite);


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
-- Name: runs_by_caller; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_by_caller ON public.runs USING btree (caller) WHERE (caller IS NOT NULL);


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

CREATE INDEX runs_by_start ON public.runs USING btree (start_ns, id, is_replay, pinned, marked_wrong, duration_ns, ((prompt_tokens + completion_tokens)), hashtext(name), hashtext(service), hashtext(environment), hashtext(code_version), hashtext(graph_id), hashtext(error_type), hashtext(cause_node)) WHERE (start_ns IS NOT NULL);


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
-- Name: runs_not_ok; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_not_ok ON public.runs USING btree (status, start_ns) WHERE (status <> 'ok'::text);


--
-- Name: usage_by_start; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX usage_by_start ON public.usage USING btree (start_ns);


--
-- PostgreSQL database dump complete
--

\unrestrict bxeG8ac0iwzj2VEJqa0Po8QYNZGE0ZCL52FXCXZEKDbvhGlUEHOOfawf5TbQqID

