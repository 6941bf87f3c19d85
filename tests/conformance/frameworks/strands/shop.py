import asyncio
import os

import boto3
from strands import Agent, tool
from strands.models import BedrockModel
from strands.models.openai import OpenAIModel

from tests.conformance.shops import MODEL, POLICY, Shop, lookup, refund


def agent(name="shop", policy=POLICY, tools=(lookup, refund), **options):
    tools = [each if hasattr(each, "tool_spec") else tool(each) for each in tools]
    options.setdefault("model", OpenAIModel(model_id=MODEL, client_args={"max_retries": 0}))
    return Agent(name=name, system_prompt=policy, tools=tools, callback_handler=None, **options)


def bedrock(**options):
    """With its keys and its address given, so that boto3 looks for neither."""
    session = boto3.Session("scripted", "scripted", region_name="us-east-1")
    return BedrockModel(
        model_id=MODEL, boto_session=session, endpoint_url=os.environ["ANTHROPIC_BASE_URL"], **options
    )


def strands_on_bedrock(policy=POLICY):
    return strands(policy, model=bedrock())


def strands(policy=POLICY, **options):
    shop = agent(policy=policy, **options)

    async def stream(prompt):
        return [event["data"] async for event in shop.stream_async(prompt) if "data" in event]

    return Shop(
        shop,
        lambda prompt: str(shop(prompt)).strip(),
        lambda prompt: asyncio.run(stream(prompt)),
        "shop",
        editable="prompt",
        from_top=True,
        survives_tool_errors=True,
    )


BUILDERS = [strands, strands_on_bedrock]
