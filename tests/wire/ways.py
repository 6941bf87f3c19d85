"""Ways of calling a model or a server. Each yields everything that it can observe of the call.

They import their library when first used, because some need an environment of their own.
"""

import asyncio
import functools
import inspect
import json
import ssl

NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the real roots is slow
AWS = {"region_name": "us-east-1", "aws_access_key_id": "AKIAMADEUP", "aws_secret_access_key": "made-up"}
MODELS, PLAIN, ELSEWHERE = {}, {}, {}


def observe(way, url, prompt="Hi"):
    seen = []

    async def collect():
        async for each in way(url, prompt):
            seen.append(each)

    try:
        if inspect.isasyncgenfunction(getattr(way, "func", way)):
            asyncio.run(collect())
        else:
            for each in way(url, prompt):
                seen.append(each)
    except Exception as error:
        seen.append(("raised", type(error).__name__, str(error), type(error.__cause__).__name__))
    return seen


def way(table, *readings):
    def register(function):
        for reading in readings:
            table[f"{function.__name__} {reading}"] = functools.partial(function, reading=reading)
        return function

    return register


def asking(prompt):
    return {"model": "m", "messages": [{"role": "user", "content": prompt}]}


def head(response):
    return response.status_code, response.reason_phrase, response.http_version, response.headers.raw


@functools.cache
def client(name, url):
    if name == "boto3":
        import boto3
        from botocore.config import Config

        return boto3.client(
            "bedrock-runtime", endpoint_url=url, config=Config(retries={"max_attempts": 0}), **AWS
        )
    if name == "ollama":
        import ollama

        return ollama.Client(url, verify=NO_TLS)
    if name in ("openai", "azure"):
        import openai

        if name == "azure":
            return openai.AzureOpenAI(
                azure_endpoint=url, api_key="none", api_version="2024-10-21", max_retries=0
            )
        return openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)
    import anthropic

    options = {"base_url": url, "max_retries": 0}
    if name == "vertex":
        return anthropic.AnthropicVertex(region="us-east5", project_id="p", access_token="none", **options)
    if name == "bedrock":
        return anthropic.AnthropicBedrock(
            aws_region="us-east-1", aws_access_key="AKIAMADEUP", aws_secret_key="made-up", **options
        )
    return anthropic.Anthropic(api_key="none", **options)


def async_openai(url):
    import openai

    http_client = openai.DefaultAsyncHttpxClient(verify=NO_TLS)
    return openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, http_client=http_client)


@way(MODELS, "whole", "raw", "stream", "helper", "bytes", "azure")
def chat(url, prompt, reading):
    completions = client("azure" if reading == "azure" else "openai", url).chat.completions
    if reading in ("whole", "azure"):
        yield completions.create(**asking(prompt)).model_dump()
    elif reading == "raw":
        response = completions.with_raw_response.create(**asking(prompt)).http_response
        yield head(response), response.content, response.num_bytes_downloaded
    elif reading == "stream":
        yield from (chunk.model_dump() for chunk in completions.create(**asking(prompt), stream=True))
    elif reading == "helper":
        with completions.stream(**asking(prompt)) as events:
            yield from (event.model_dump() for event in events)
    else:
        with completions.with_streaming_response.create(**asking(prompt), stream=True) as response:
            yield head(response.http_response)
            yield from response.http_response.iter_raw()


@way(MODELS, "whole", "stream")
async def responses(url, prompt, reading):
    async with async_openai(url) as gpt:
        reply = await gpt.responses.create(model="m", input=prompt, stream=reading == "stream")
        if reading == "whole":
            yield reply.model_dump()
        else:
            async for event in reply:
                yield event.model_dump()


@way(
    MODELS,
    *(f"{seller} {form}" for seller in ("anthropic", "vertex", "bedrock") for form in ("whole", "stream")),
)
def claude(url, prompt, reading):
    seller, form = reading.split()
    reply = client(seller, url).messages.create(**asking(prompt), max_tokens=9, stream=form == "stream")
    yield from (each.model_dump() for each in (reply if form == "stream" else [reply]))


@way(MODELS, "converse", "converse stream", "invoke", "invoke stream")
def boto3(url, prompt, reading):
    bedrock, model = client("boto3", url), "us.amazon.nova-pro-v1:0"
    messages = [{"role": "user", "content": [{"text": prompt}]}]
    body = json.dumps(
        {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": asking(prompt)["messages"]}
    )
    if reading == "converse":
        yield bedrock.converse(modelId=model, messages=messages)
    elif reading == "converse stream":
        reply = bedrock.converse_stream(modelId=model, messages=messages)
        yield reply["ResponseMetadata"]
        yield from reply["stream"]
    elif reading == "invoke":
        yield bedrock.invoke_model(modelId=model, body=body)["body"].read()
    else:
        yield from bedrock.invoke_model_with_response_stream(modelId=model, body=body)["body"]


@way(MODELS, "whole", "stream")
def ollama(url, prompt, reading):
    reply = client("ollama", url).chat(**asking(prompt), stream=reading == "stream")
    yield from (each.model_dump() for each in (reply if reading == "stream" else [reply]))


@way(MODELS, "whole", "stream")
def ollama_generate(url, prompt, reading):
    reply = client("ollama", url).generate("m", prompt, stream=reading == "stream")
    yield from (each.model_dump() for each in (reply if reading == "stream" else [reply]))


@way(MODELS, "whole", "stream")
def completions(url, prompt, reading):
    reply = client("openai", url).completions.create(model="m", prompt=prompt, stream=reading == "stream")
    yield from (each.model_dump() for each in (reply if reading == "stream" else [reply]))


@functools.cache
def chat_model(name, url, limit=9):
    if name == "openai":
        from langchain_openai import ChatOpenAI

        options = {"api_key": "none", "max_retries": 0, "include_response_headers": True, "max_tokens": limit}
        return ChatOpenAI(model="m", base_url=f"{url}/v1", **options)
    if name == "anthropic":
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(
            model="m", base_url=url, api_key="none", max_retries=0, max_tokens=9, stop_sequences=[str(limit)]
        )
    if name == "ollama":
        from langchain_ollama import ChatOllama

        return ChatOllama(model="m", base_url=url, num_ctx=limit, client_kwargs={"verify": NO_TLS})
    from langchain_aws import ChatBedrockConverse

    runtime = client("boto3", url)
    return ChatBedrockConverse(
        model="us.amazon.nova-pro-v1:0", client=runtime, bedrock_client=runtime, max_tokens=limit
    )


@way(
    MODELS,
    *(
        f"{seller} {form}"
        for seller in ("openai", "anthropic", "ollama", "bedrock")
        for form in ("invoke", "stream")
    ),
)
def langchain(url, prompt, reading):
    from langchain_core.callbacks import BaseCallbackHandler

    class Listener(BaseCallbackHandler):
        def on_llm_new_token(self, token, **_):
            heard.append(token)

        def on_llm_end(self, response, **_):
            heard.append((response.llm_output, response.generations[0][0].generation_info))

    (seller, form), heard = reading.split(), []
    reply = getattr(chat_model(seller, url), form)(prompt, {"callbacks": [Listener()]})
    yield from (each.model_dump() for each in (reply if form == "stream" else [reply]))
    yield heard


@way(MODELS, "events")
async def async_langchain(url, prompt, reading):
    async for event in chat_model("openai", url).astream_events(prompt):
        yield (
            event["event"],
            {name: each.model_dump() for name, each in event["data"].items() if name != "input"},
        )


@way(MODELS, "run", "stream")
async def pydantic_ai(url, prompt, reading):
    from pydantic_ai import Agent, DeferredToolRequests, ExternalToolset, ToolDefinition
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async with async_openai(url) as gpt:
        model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=gpt))
        tools = [ExternalToolset([ToolDefinition(name="refund")])]
        agent = Agent(model, name="asked", toolsets=tools, output_type=[str, DeferredToolRequests])
        async with agent.iter(prompt) as run:
            async for node in run:
                if Agent.is_model_request_node(node) and reading == "stream":
                    async with node.stream(run.ctx) as events:
                        async for event in events:
                            yield repr(event)
                elif Agent.is_call_tools_node(node):
                    reply = node.model_response
                    yield repr((reply.parts, reply.usage, reply.provider_response_id, reply.provider_details))
                    break


@way(MODELS, "run", "stream")
async def agents(url, prompt, reading):
    import agents

    async with async_openai(url) as gpt:
        refund = agents.FunctionTool(
            "refund", "", {"type": "object", "properties": {}}, lambda *_: asyncio.sleep(0, "ok")
        )
        model = agents.OpenAIResponsesModel("m", gpt)
        agent = agents.Agent("asked", model=model, tools=[refund], tool_use_behavior="stop_on_first_tool")
        config = agents.RunConfig(tracing_disabled=True)
        if reading == "run":
            result = await agents.Runner.run(agent, prompt, run_config=config)
        else:
            result = agents.Runner.run_streamed(agent, prompt, run_config=config)
            async for event in result.stream_events():
                yield event.data.model_dump() if event.type == "raw_response_event" else event.type
        yield [(repr(reply.output), repr(reply.usage), reply.request_id) for reply in result.raw_responses]


@way(ELSEWHERE, "whole", "stream")
def genai(url, prompt, reading):
    from google import genai

    with genai.Client(
        api_key="none", http_options={"base_url": url, "client_args": {"verify": NO_TLS}}
    ) as gemini:
        ask = gemini.models.generate_content_stream if reading == "stream" else gemini.models.generate_content
        reply = ask(model="m", contents=prompt)
        yield from (each.model_dump() for each in (reply if reading == "stream" else [reply]))


@way(
    ELSEWHERE,
    *(f"{seller} {form}" for seller in ("openai", "anthropic", "gemini") for form in ("whole", "stream")),
)
def litellm(url, prompt, reading):
    import litellm

    seller, form = reading.split()
    options = {
        "api_base": url,
        "api_key": "none",
        "max_retries": 0,
        "stream": form == "stream",
        "max_tokens": 9,
    }
    reply = litellm.completion(f"{seller}/m", asking(prompt)["messages"], **options)
    for each in reply if form == "stream" else [reply]:
        yield [choice.model_dump() for choice in each.choices], repr(getattr(each, "usage", None))


PATHS = ("whole", "stream")


@way(PLAIN, *PATHS)
def httpx(url, prompt, reading):
    import httpx

    with (
        httpx.Client(verify=NO_TLS) as session,
        session.stream("POST", f"{url}/{reading}", json=[prompt]) as reply,
    ):
        yield head(reply)
        yield from reply.iter_raw()


@way(PLAIN, *PATHS)
def requests(url, prompt, reading):
    import requests

    with requests.post(f"{url}/{reading}", json=[prompt], stream=True) as reply:
        yield reply.status_code, reply.reason, list(reply.raw.headers.items()), reply.raw.version
        yield from reply.iter_content(None if reading == "stream" else 16)


@way(PLAIN, *PATHS)
def urllib3(url, prompt, reading):
    import urllib3

    options = {
        "preload_content": reading == "whole",
        "retries": False,
        "headers": {"Accept-Encoding": "gzip"},
    }
    reply = urllib3.request("POST", f"{url}/{reading}", json=[prompt], **options)
    yield reply.status, reply.reason, list(reply.headers.items()), reply.url, reply.version_string
    yield from [reply.data] if reading == "whole" else reply.stream(decode_content=False)


@way(PLAIN, *PATHS)
def urllib(url, prompt, reading):
    from urllib.request import Request, urlopen

    with urlopen(Request(f"{url}/{reading}", prompt.encode(), {"Accept-Encoding": "gzip"})) as reply:
        yield reply.status, reply.reason, reply.headers.items()
        yield from iter(reply.read1, b"") if reading == "stream" else [reply.read()]


@way(PLAIN, *PATHS)
async def aiohttp(url, prompt, reading):
    import aiohttp

    async with aiohttp.ClientSession() as session, session.post(f"{url}/{reading}", json=[prompt]) as reply:
        yield reply.status, reply.reason, reply.raw_headers, reply.version, list(reply.headers.items())
        if reading == "whole":
            yield await reply.json()
        else:
            async for line in reply.content:
                yield line
