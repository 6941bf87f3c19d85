"""A synchronous agent framework that knows nothing of flightreel. It stands for the library that you hook."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(eq=False)
class Agent:
    name: str
    instructions: str
    model: Callable[[str, list[dict]], dict]
    tools: list[Callable]

    def run(self, prompt: str | list[dict]) -> str:
        """Takes a question, or a conversation to go on with."""
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
        while True:
            if messages[-1]["role"] != "assistant":
                messages.append(self.ask(self.instructions, list(messages)))
            reply = messages[-1]
            if not reply.get("tool_calls"):
                return reply["content"]
            for call in reply["tool_calls"]:
                messages.append({"role": "tool", "content": self.use(call["id"], call["name"], call["args"])})

    def ask(self, instructions: str, messages: list[dict]) -> dict:
        return self.model(instructions, messages)

    def use(self, call_id: str, name: str, arguments: dict) -> str:
        return self.tool(name)(**arguments)

    def tool(self, name: str) -> Callable:
        return next(tool for tool in self.tools if tool.__name__ == name)
