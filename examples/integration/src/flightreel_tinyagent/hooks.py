"""Where a run, a model call and a tool call pass through tinyagent."""

import json

from tinyagent import Agent

from flightreel import calls
from flightreel.integrations import Hook, Needs
from flightreel.integrations.agent_runs.calls import ModelCall, ToolCall, read_answer
from flightreel.integrations.agent_runs.hooking import begin
from flightreel.integrations.agent_runs.run import AgentRun, Start
from flightreel.integrations.agent_runs.shape import Outline, Part


def outline(agent):
    return Outline(
        agent.name, (agent.instructions,), tuple(Part(tool.__name__, tool) for tool in agent.tools)
    )


def restored(run, prompt):
    """What to run the agent with. In a replay, that is the conversation up to the chosen step."""
    if run.point is None:
        return prompt
    if run.point.messages is None:
        return run.start.prompt
    reply, only = run.point.reply, run.point.only_call
    if only:
        reply = reply | {"tool_calls": [call for call in reply["tool_calls"] if call["id"] == only]}
    return [*run.point.messages, reply] if reply else run.point.messages


def _run(original, agent, prompt):
    run = begin(lambda: Start("tinyagent", agent, outline, prompt, context=None))
    if run is None:
        return original(agent, prompt)
    with run, run.enter(agent):
        output = original(agent, restored(run, prompt))
    return run.finish(output, editable=True)


class Asking(ModelCall):
    def from_answer(self, answer):
        """The library's reply, from the short form that a person types."""
        if (read := read_answer(answer)) is None:
            raise ValueError("a reply is text, or an object with `content` and `tool_calls`")
        text, wanted = read
        tool_calls = [
            {"id": call_id, "name": name, "args": json.loads(args)} for call_id, name, args in wanted
        ]
        return {"role": "assistant", "content": text, "tool_calls": tool_calls}


class Using(ToolCall):
    def rejected(self, reason):
        """The model is told, and goes on."""
        return reason


def _ask(original, agent, instructions, messages):
    run, asked = AgentRun.here(), {"instructions": instructions, "messages": messages}
    call = run and calls.describe(lambda: Asking(run, agent.model.__name__, "tinyagent", asked))
    if call is None:
        return original(agent, instructions, messages)
    return calls.run(call, lambda request: original(agent, request["instructions"], request["messages"]))


def _use(original, agent, call_id, name, arguments):
    run = AgentRun.here()
    call = run and calls.describe(
        lambda: Using(run, name, call_id, arguments, sees_context=False, code=agent.tool(name))
    )
    if call is None:
        return original(agent, call_id, name, arguments)
    return calls.run(call, lambda request: original(agent, call_id, name, request))


HOOKS = [
    Hook(Agent, "run", _run, takes="prompt"),
    Hook(Agent, "ask", _ask, takes="instructions messages"),
    Hook(Agent, "use", _use, takes="call_id name arguments"),
    Needs(Agent, "name instructions model tools tool"),
]
