import pytest
from anthropic.types import Message as AnthropicMessage
from hypothesis import given, settings
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, message_to_dict
from openai.types.chat import ChatCompletion
from pydantic_ai import messages as pydantic_ai

from flightreel import values
from flightreel_collector.conventions.shown import shown
from flightreel_collector.runs.chat import conversation
from tests.otlp.strategies import json_values

IMAGE = "data:image/png;base64,cGl4ZWxz"
CALL = {"id": "c1", "name": "look", "args": {"n": 1}}
LANGCHAIN = [
    SystemMessage("Be brief."),
    HumanMessage(
        [{"type": "text", "text": "What is it?"}, {"type": "image_url", "image_url": {"url": IMAGE}}]
    ),
    AIMessage([{"type": "tool_use", "id": "c1", "name": "look", "input": {"n": 1}}], tool_calls=[CALL]),
    ToolMessage("a cat", tool_call_id="c1"),
]
REPLY = AIMessage("A cat.")
FUNCTION = {"name": "look", "arguments": '{"n": 1}'}

CHATS = {
    "tagged LangChain": (values.encode({"messages": tuple(LANGCHAIN)}), values.encode(REPLY)),
    "LangChain constructors": (
        {"messages": [dumpd(LANGCHAIN)]},
        {"generations": [[{"text": "A cat.", "message": dumpd(REPLY)}]]},
    ),
    "LangChain type and data": ([message_to_dict(one) for one in LANGCHAIN], message_to_dict(REPLY)),
    "a state that repeats its input": (
        {"messages": [one.model_dump() for one in LANGCHAIN]},
        {"messages": [["user", "Earlier."], *(one.model_dump() for one in [*LANGCHAIN, REPLY])]},
    ),
    "OpenAI": (
        {
            "messages": [
                {"role": "developer", "content": "Be brief."},
                {"role": "user", "content": LANGCHAIN[1].content},
                {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": FUNCTION}]},
                {"role": "tool", "tool_call_id": "c1", "content": "a cat"},
            ]
        },
        values.encode(
            ChatCompletion(
                id="1",
                created=1,
                model="m",
                object="chat.completion",
                choices=[
                    {
                        "index": 0,
                        "finish_reason": "stop",
                        "message": {"role": "assistant", "content": "A cat."},
                    }
                ],
            )
        ),
    ),
    "Responses": (
        {
            "instructions": "Be brief.",
            "input": [
                {
                    "role": "user",
                    "content": [
                        {"type": "input_text", "text": "What is it?"},
                        {"type": "input_image", "image_url": IMAGE},
                    ],
                },
                {"type": "function_call", "id": "fc_1", "call_id": "c1", **FUNCTION},
                {"type": "function_call_output", "call_id": "c1", "output": "a cat"},
            ],
        },
        {
            "instructions": "Be brief.",
            "output": [
                {
                    "type": "message",
                    "role": "assistant",
                    "content": [{"type": "output_text", "text": "A cat."}],
                }
            ],
        },
    ),
    "Anthropic": (
        {
            "system": [{"type": "text", "text": "Be brief."}],
            "messages": [
                {
                    "role": "user",
                    "content": [
                        {"type": "text", "text": "What is it?"},
                        {
                            "type": "image",
                            "source": {"type": "base64", "media_type": "image/png", "data": "cGl4ZWxz"},
                        },
                    ],
                },
                {"role": "assistant", "content": LANGCHAIN[2].content},
                {
                    "role": "user",
                    "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "a cat"}],
                },
            ],
        },
        values.encode(
            AnthropicMessage(
                id="1",
                type="message",
                role="assistant",
                model="m",
                content=[{"type": "text", "text": "A cat."}],
                usage={"input_tokens": 1, "output_tokens": 1},
            )
        ),
    ),
    "OpenTelemetry GenAI": (
        [
            {"role": "system", "parts": [{"type": "text", "content": "Be brief."}]},
            {
                "role": "user",
                "parts": [
                    {"type": "text", "content": "What is it?"},
                    {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "cGl4ZWxz"},
                ],
            },
            {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", **FUNCTION}]},
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "a cat"}]},
        ],
        [{"role": "assistant", "parts": [{"type": "text", "content": "A cat."}]}],
    ),
    "Pydantic AI": (
        values.encode(
            [
                pydantic_ai.ModelRequest(
                    [
                        pydantic_ai.SystemPromptPart("Be brief."),
                        pydantic_ai.UserPromptPart(
                            ["What is it?", pydantic_ai.BinaryContent(b"pixels", media_type="image/png")]
                        ),
                    ]
                ),
                pydantic_ai.ModelResponse([pydantic_ai.ToolCallPart("look", {"n": 1}, "c1")]),
                pydantic_ai.ModelRequest([pydantic_ai.ToolReturnPart("look", "a cat", "c1")]),
            ]
        ),
        values.encode(pydantic_ai.ModelResponse([pydantic_ai.TextPart("A cat.")])),
    ),
}


@pytest.mark.parametrize("shape", CHATS)
def test_every_library_gives_the_same_conversation(shape):
    chat = conversation(*CHATS[shape])
    assert [(one.role, [part.text or part.url for part in one.parts], one.output) for one in chat] == [
        ("system", ["Be brief."], False),
        ("user", ["What is it?", IMAGE], False),
        ("assistant", [], False),
        ("assistant", ["A cat."], True),
    ]
    assert [(call.name, call.arguments, call.result) for call in chat[2].tool_calls] == [
        ("look", {"n": 1}, "a cat")
    ]


def test_a_failed_result_marks_its_call_and_an_orphan_stands_alone():
    asked = [AIMessage("", tool_calls=[CALL, {**CALL, "id": "c2"}])]
    results = [ToolMessage("no", tool_call_id="c2", status="error"), ToolMessage("lost", tool_call_id="c9")]
    caller, orphan = conversation(values.encode({"messages": asked}), values.encode({"messages": results}))
    assert [(call.answered, call.failed) for call in caller.tool_calls] == [(False, False), (True, True)]
    assert (orphan.role, orphan.parts[0].text) == ("tool", "lost")


@pytest.mark.parametrize("value", [None, "text", {"order": 1, "role": "admin"}, [1, 2], {"type": "user"}])
def test_ordinary_data_is_no_chat(value):
    assert conversation(value, value) == []


@settings(max_examples=300)
@given(json_values, json_values)
def test_any_content_gives_messages_that_can_be_served(content, calls):
    message = shown({"role": "user", "content": content, "tool_calls": calls})
    assert all(one.model_dump_json() for one in conversation([message], shown(content)))
