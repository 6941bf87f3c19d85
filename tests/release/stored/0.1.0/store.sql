--
-- PostgreSQL database dump
--

\restrict z6AnwSKbeGF1hWw8fNjE28vN5G1U9alD2xQPhPs0PjJyfrGHGgSdSVwR54beReS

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
9e788557694c46a68f3e6d47141d8c65	1798893689.7245195	local	replay.started	c504df5a7f0cf25f43a02b9d193710ec	run: dc3c29b31292dfd94610d23bba561c2c; step: 9d935692f4116bb1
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
dc3c29b31292dfd94610d23bba561c2c	0	\N	\\x28b52ffd60360fdd2e007a48780f45c0da560760c0a01c0fd5ede44c43c4755e668d95bf8fc98e47915a6ba32252525b121343d1cac82613192427eddc5a23275abff16be907ff50110422405649944c24fcff32ed00e200ee00fb51601077fe9d9f24ceb0891120cf2df5c7647af424455ee61f1283f85d43bd07bf5e80387d564ed36fe197e8ca1561c1baeae265ce15850981ced10580a56acf3d6510babea7e8bbd474e736087f5c1965b17836075c023da3acefbc54702984af4f0ee00ac0342f814c072e83700c6fe2c3a3068d08b0cb17f844daf75395110003981a0fac74f16170e3062770d1e148041fa3133758f68085140d59724270f9020483726183979c6bed4888b57665adb5f7e25c0398886784f5dc42cf6d32ffd1fec32acdad7317dc4d7449183fcb14fda00357c1d58f9e3d15706fb06f656e7ab20c423fc5b93cb7c40dd890c94f51e74773ee03f1bb4afe8cc7b906de759aca2cf26725b81542f33cbb060025b63565507c220d1580c109900e1a202c8214b9c15a9e08c9512605191ca2715dbd0031ffde4b5408bff0edc17a39e3bd70f5388d03312f458d33957ab6327e71b81dba7ab608574fd3b40dc4aeb3a7385b4d53e52006cf0efe903ca3636a3ee7f987c4d9ab6807f18b6929e2d7881b624368e71f235c57aca14c9ab66110bf6ae6a01e9c6133b74af27576e16cb56294a6da5d97b953a777c9cb9daa44eeb12ba13c922b8d5a6a43a5460d83589738c338c35ca76d251f09e86bf494a0b91a221c445619463f55d52b24d261aafa6c9916dc9e705d69fea2f8a9993788cd5c6ade9f856651eca848a2ea99eafffefbed7dbb1bbded53a89dad78935b4e9d3e4de56dafb7ee32dcca1cbf4641ee6808a6c4838a1519c80e829f34c46f95dd7ebaf729925d4d701d84a9cd1db073278442a7b981d053487ca033889707ae0e8600d7a601ce8d9e9791349f484b6d6c76786e8352b8aed65586cb8c5fbce9527b87fbc1c5507685b8236064a31d77d463846414600bc9cc191e9f481bca2ed2a88a84294bc4d8b041e649943058e722b010ae386bdaa751272f7f5da751e4d627895f0e2e842dc4ee0e66c1e68c02d61a88c13de991db478e7aebbe6d53596b3d951e3dedb5fd711ea9f7a7db38a6b6addbdc97429d3efdd9325beb6dfd759de6c613eadbdfefa1ecb227cd8ddde7a9f29f50df9f54d66a1ca769af538de34e6dfae32c6afb505c77cabf691fa77d67adb55697d6766eadb5d65a6bad556ddca7b6cd7daf71994c7532686876e5489194e4929890a86cde89ebb6ee3f6d77a5ad537d25bd4f5d69efbc95b6c78d39d5e93293f001cb9c917e5c92105292b0cff8beb272cf3debdcbf85b3f505e237c78caaac72f3ad0462d7af70b6ea65463b7e896cdc80c0a8e130e6103232222222813405490740424210a2323b12e00249868214239210420c32422212c848204914244952381a02d0fabf23c13c0601342747f18df22291f93e9330c5772f203faf06abbe0aac7b07991efb8e9abcf8e2569297a5467b29c74ab1c440db53f4735a2d584b1929e1ee15b21bb831b4b1c8e9300df84d18be518e47a094c760cc47226cb12f4d49819524739d36a9a594512937c1396bcb271414ab1a22d248872af10d0e6c3e7fc1774b3c017fbe280481f3063ca0b80305f18d2243b271233d51256c5708319c4dac0afcc2c46d7d2161e0ee1e0ccd817ba4f5ecaea46127c33ccde3d28e7c35c8a84a16bab809a86f748de1a817f287a2375896a8a0b076b1cd305959e52b5065462dea6d271ba7e449ce3694074480e4e13c8287d1e276014358a8f1005e7bf3e0cfd62ebe09d9d0b4102fcf8cfe7e4544c91325b8d6091bc72882610f2c950c042ecd4463df09a05e72465696af4331974413b31dfa79a034becf0d5e04059fdd84b7b833e8951a65db0943de40f9b5802f51dbd33d5a16b702ce23894dce1fa13c5ab80cf89806dc8ff1a4a54e1929858b9a66088cd2100173503ea60ebb9967ab869c350306872e0996668a3faccaf1178de7aed342aa87d2698099117d19b00bcb0e9369904743aaf1a4cfcdd7e1f99a692ac91925df791ccf8441584035e7f7a3cd9c0a
d6781682beeeab2f41a063da16d1764a	0	\N	\\x28b52ffd60f70e652f004a4e441043e0dab40170060d0c0d86a10b701e0c4e76653636541a196613ddf27fe57d4db2996f6b49c93359174da4563a0e7b4a2222d424c1f6fab3f286de5b4c29365bc1ba6d0aff00f500ef00f666a3cbd9ce7e6f8ea76c535565507d13e543997ac1d3193f1540559a3ffff28147653e558fe8c76f6706b5c623ed0bc4f0c6654eca30277132b5aa50fc97a39e2ca238395343dee69b1c3527636aad7c680ac971822753237cfc9b9abbe0062a023f863f931c358ec2fc796e6a502d78e2387e005540b57da8334a501f78d7892338345fbc7c083272c203c3dcedcdce490118cc28577a24d9d185458cfd32c24308280720c088a9bc9d293355b40f9c0c43b62c8931e3828a4ca514c608a5b44429a5b51aa8082a189a4ff5f3891cfb48e49cfc39a650ec0aaa836ac15450e5c7b024f94e823a533727c75f0aa831153f653fe23adc217969a0d2541135dc247f67f957869f4d79a8205678e776ddabb33efc36ffa3d9820b5dcb76969b62deb9b1212be653a8f9ce281b2a9d36bb5cc7b07c91b0dd455bc63891ee2026ca367d89c0ab5999065edbd91dda90b5217b61d712e1d89036256c67bfe7df8fda86ec08109dcf27336734e2e4a83f1fe61c8deaf93736a5a2b32537e5b2e4279bfad0a89f1a9f1f1f9a0fc951666981a0665958bfb09691f0c639a84c9a4c3e8b046a81cac4bf0f2b787c8f5ee36a8070b9b182616e4f46813070409195ecc01285448c05cdd82c219205060c2d479060b10aea826f8e17bcd3e67bf1ce485bc618b633dd6d67f91eb54d41a812aa1ef27b6e7967bb8f9a5f6b23616b63f0ba9984f5eceafaf62d677d6337d336d5563becbc8beb4d5b5883dbc2b06571a2b9c7d3c841bdf1ced2f6fcfb7829e6de593187db7f6e22f3f77df2d3a439969b638e79df70c7c0cde25ad643a7eddaca1a095f6eb3f8ee1b3b656f531f1cf5a3a31ab2c1c4890cfa77f0e38b8f9fc24f79d9fbf8e96f36a810bc724025c0a052f07846b1eb9023cfc775c61d1f26a80a3004a8036a6c2491f2440689616e3980c0e72ca9e8ace7ff87248f4dd1d49aea872eb8c83b4b672964c36c557011657e0d95430aefdceebd566751e32f6de81445d377b627a3baf17739da67122c45ee7dced136149422f0308ccb2c0d0431cef8d637a3242f4d4a376e83dbe5b7e36bd3bbf39266dbd697779c418caf7e351a664a29a57487f47b4a29a5db752f4a29ddfabe4052863be6bd27a3a8d637a66118d37a5fd0ba1ca594deebba7bc33810ec9ab5f1d5e2c5a5a7a53f90900a2a026ac233eed2328d83d86589aebb71a20c664cb4e1cd125dcdd2acab69610e81d3853904ba5141394042bcef827f7f964cf9e79f77fefc6443a70866d23485dd8ffaea2c8a97ece627b3e4a4fd6126bf4d81825490101013ef2c852cc94bd3ac3c3033f4a52d2dcb2048baf6b5340cefbe2f7c5924105f9aa40380b3a8f1a862862111111191606424510740424214a2323b1260034d478294229810911191919168141415a4a0a0d201955f297f2186911cf660c640f4a750ccb7550a2542596fcc0d5fd68ccc760e90a9b5af6fa574d67c35030c4f49ce5a9ddbd152cc904c5a2752a8654e70668aeb1c41c28da14d5acb835fd3d45847fa26cee94c5e8395e12051b2a5443c506c1d1ce4cd2136a83fdb21e0374ce1c8c7c13b8d1e5f300df3b6c1263cacf3b5461c09c640f982df2266578dcd4c818f9ad131b6768c0150100efde904a43d768fd7f8ca72e4d3bfcbb2260c5b6e2047f8e6c378b23dd7ca58f6f4f478d799db52324d325adacc8f33f9131c74e1ef127dbca974b498b08ca00b8ead2bb0b04ec75a7000558104e1e1697281fbd538cd96b2ecf86bc219fa03500d1afff686c46ad8864312630d1e806a5340bef5f77fe88facc5a0dba8d17058b230729a52c64f585e94aa253ec3fbc594c5511f2d9238af1e4d744d69404a821105483cd8a4b116a63bb49db9fb27b897ea8e0c238cb66770baf9c945dc0184389e89d3b9f14e27c90ebef0d3227068dece18865d5ce5e0808ade736d3f851560180137fcdf7bd7af61303957e43ab018e323e1e6aee53da08b142e826816ea4077e9d7bd242ca59af3f9e81ca702
\.


--
-- Data for Name: graph_versions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.graph_versions (graph_id, code_version, first_seen) FROM stdin;
4bd6eb9ad3a84a60	1	1798893688.0025299
\.


--
-- Data for Name: graphs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.graphs (id, service, name, module, recorded_shape, announced, nested) FROM stdin;
4bd6eb9ad3a84a60	stored	refunds	refunds	{"nodes":[{"name":"quote","kind":"node","code":"4dfde1780936a1cf","input_schema":null,"output_schema":null,"subgraph":null},{"name":"pay","kind":"node","code":"f56e17b4f97fe9e9","input_schema":null,"output_schema":null,"subgraph":null}],"edges":[{"source":"__start__","target":"quote","conditional":false},{"source":"pay","target":"__end__","conditional":false},{"source":"quote","target":"pay","conditional":false}],"code":null}	\N	\N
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
dc3c29b31292dfd94610d23bba561c2c	6ecd8fec8c6821b9	4e02901ea3425915	local	The fee is taken here.	1798893688389840442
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
c504df5a7f0cf25f43a02b9d193710ec	ok	d6781682beeeab2f41a063da16d1764a	dc3c29b31292dfd94610d23bba561c2c	9d935692f4116bb1	4bd6eb9ad3a84a60	{"run_id":"dc3c29b31292dfd94610d23bba561c2c","step_id":"9d935692f4116bb1","attended":false}	1798893689.720078	local	\N	\N	local	1798893704.7201204	\N	{"status":"ok","output":{"messages":[{"$type":"langchain_core.messages.human:HumanMessage","content":"Refund order A-1042","type":"human","id":"0b65160b-2c75-4bfc-84a7-fd432a44f805"},{"$type":"langchain_core.messages.ai:AIMessage","content":"已退款 80.50","type":"ai","id":"66016160-1797-4aba-8702-124be656285e"}],"paid":{"$type":"decimal","$value":"100.50"},"amount":{"$type":"decimal","$value":"80.50"},"quoted_in":2027},"error":null,"unfit":null,"paused_for":null,"caveats":[]}	\N	1798893689.8046916	\N	\N	\N	0	\N
\.


--
-- Data for Name: run_words; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.run_words (run_id, frame, part, words) FROM stdin;
dc3c29b31292dfd94610d23bba561c2c	0	0	'0b65160b' '0zq29d16fbb847d0220' '0zq46ca20e92f16e218' '0zqefdc729f0e07bd87' '0zqfe9f953b2d449df7' '100' '1042' '1aff' '2027' '2c75' '43fd' '4bfc' '4e02901ea3425915' '4f09e4142371' '50' '80' '811941dbc91c7ce2' '83e953ea8794b2d3' '84a7' '9841' '9d935692f4116bb1' 'a' 'ai' 'aimessage' 'amount' 'content' 'core' 'd46ab27f' 'decimal' 'fd432a44f805' 'human' 'humanmessage' 'id' 'in' 'langchain' 'messages' 'order' 'paid' 'pay' 'quote' 'quoted' 'refund' 'refunds' 'tuple' 'type' 'user' 'value' '已' '已退' '款' '退' '退款'
d6781682beeeab2f41a063da16d1764a	0	0	'0b65160b' '0zq29d16fbb847d0220' '0zqefdc729f0e07bd87' '0zqfe9f953b2d449df7' '100' '1042' '124be656285e' '1797' '2027' '2c75' '4aba' '4bfc' '50' '50cde599bb615844' '60f299ba9fe0cd75' '66016160' '80' '801b0dcc49464df6' '84a7' '8702' 'a' 'ai' 'aimessage' 'amount' 'content' 'core' 'decimal' 'fd432a44f805' 'human' 'humanmessage' 'id' 'in' 'langchain' 'messages' 'order' 'paid' 'pay' 'quoted' 'refund' 'refunds' 'tuple' 'type' 'user' 'value' '已' '已退' '款' '退' '退款'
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
dc3c29b31292dfd94610d23bba561c2c	1798893687942128373	9494063	ok	f	t	f	f	4	0	0	0	1798893687995069935	1798893687995069935	3	3635	\N	refunds	stored	\N	1	4bd6eb9ad3a84a60	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	Refund order A-1042	{"head":[0,false,1798893687942128373,-1798893687951622436,"811941dbc91c7ce2"],"native":true,"input_preview":[0,false,1798893687942128373,-1798893687951622436,"811941dbc91c7ce2"]}
d6781682beeeab2f41a063da16d1764a	1798893689759172210	13055070	ok	t	f	f	f	3	0	0	0	1798893689793259829	1798893689793259829	1	3428	\N	refunds	stored	\N	1	4bd6eb9ad3a84a60	\N	\N	c504df5a7f0cf25f43a02b9d193710ec	dc3c29b31292dfd94610d23bba561c2c	\N	\N	\N	\N	\N	\N	Refund order A-1042	{"head":[0,false,1798893689759172210,-1798893689772227280,"50cde599bb615844"],"native":true,"input_preview":[0,false,1798893689759172210,-1798893689772227280,"50cde599bb615844"]}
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
dc3c29b31292dfd94610d23bba561c2c	4e02901ea3425915	811941dbc91c7ce2	quote	node	ok	1798893687948403981	1798893687949192880	0	93	\N	\N	\N	0	0	0	\N	f	1	\N	\N	f	f	\N
dc3c29b31292dfd94610d23bba561c2c	83e953ea8794b2d3	9d935692f4116bb1	refund	tool	ok	1798893687950469714	1798893687951084337	0	765	\N	\N	\N	0	0	0	\N	f	\N	\N	\N	f	f	\N
dc3c29b31292dfd94610d23bba561c2c	9d935692f4116bb1	811941dbc91c7ce2	pay	node	ok	1798893687949684622	1798893687951185667	0	1131	\N	\N	\N	0	0	0	\N	f	2	\N	\N	f	f	\N
dc3c29b31292dfd94610d23bba561c2c	811941dbc91c7ce2	\N	refunds	graph	ok	1798893687942128373	1798893687951622436	0	1854	\N	\N	\N	0	0	0	\N	f	\N	\N	\N	f	f	\N
d6781682beeeab2f41a063da16d1764a	801b0dcc49464df6	60f299ba9fe0cd75	refund	tool	ok	1798893689765808284	1798893689766041010	0	93	\N	\N	\N	0	0	0	\N	f	\N	\N	recorded	f	f	83e953ea8794b2d3
d6781682beeeab2f41a063da16d1764a	60f299ba9fe0cd75	50cde599bb615844	pay	node	ok	1798893689761768669	1798893689766295578	0	538	\N	\N	\N	0	0	0	\N	f	2	\N	executed	f	f	9d935692f4116bb1
d6781682beeeab2f41a063da16d1764a	50cde599bb615844	\N	refunds	graph	ok	1798893689759172210	1798893689772227280	0	1340	\N	\N	\N	0	0	0	\N	f	\N	\N	executed	f	f	811941dbc91c7ce2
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

\unrestrict z6AnwSKbeGF1hWw8fNjE28vN5G1U9alD2xQPhPs0PjJyfrGHGgSdSVwR54beReS

