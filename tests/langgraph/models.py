"""A chat model whose replies a function gives."""

import uuid
from collections.abc import Callable

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

ASKED = []


def calls(**arguments_by_tool):
    """A reply that calls these tools."""
    made = [
        {"name": name, "args": args, "id": f"call_{uuid.uuid4().hex}"}
        for name, args in arguments_by_tool.items()
    ]
    return AIMessage("", tool_calls=made)


class Scripted(BaseChatModel):
    script: Callable

    def __init__(self, script):
        super().__init__(script=script)

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        ASKED.append(messages)
        reply = self.script(messages)
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage(reply) if isinstance(reply, str) else reply)]
        )
