"""The two agent frameworks behind one face, for what both must do."""

import asyncio
import inspect
import json

import agents
import pydantic_ai

from flightreel.integrations import openai_agents, registry
from flightreel.schema.recorded_run import RecordedRun
from tests.conformance.shops import MODEL, POLICY
from tests.plain.harness import record

registry.install()


def _taking(context_type, function):
    if "ctx" in inspect.signature(function).parameters:
        function.__annotations__["ctx"] = context_type
    return function


class OpenAIAgents:
    def agent(self, tools, *, guarded=(), name="shop", instructions=POLICY, **options):
        def made(tool):
            if not inspect.isfunction(tool):
                return tool
            return agents.function_tool(
                _taking(agents.RunContextWrapper, tool), needs_approval=tool in guarded
            )

        return agents.Agent(
            name=name, instructions=instructions, model=MODEL, tools=[*map(made, tools)], **options
        )

    def context(self, ctx):
        return ctx.context

    async def arun(self, agent, prompt, context=None):
        return await agents.Runner.run(agent, prompt, context=context)

    def run(self, agent, prompt, context=None):
        return asyncio.run(self.arun(agent, prompt, context))

    def output(self, result):
        return result.final_output

    def question(self, result):
        return json.loads(result.interruptions[0].arguments)["interrupt"]

    def resume(self, agent, result, approve=True, answer=None):
        async def resume():
            # As another process would.
            state = await agents.RunState.from_string(agent, result.to_state().to_string())
            for item in state.get_interruptions():
                if answer is not None:
                    openai_agents.answer(state, item, answer)
                elif approve:
                    state.approve(item)
                else:
                    state.reject(item, rejection_message="Not today.")
            return await agents.Runner.run(agent, state)

        return asyncio.run(resume())


class PydanticAI:
    def agent(self, tools, *, guarded=(), name="shop", instructions=POLICY, output_type=str):
        def made(tool):
            if not inspect.isfunction(tool):
                return tool
            return pydantic_ai.Tool(_taking(pydantic_ai.RunContext, tool), requires_approval=tool in guarded)

        return pydantic_ai.Agent(
            f"openai-chat:{MODEL}",
            name=name,
            instructions=instructions,
            tools=[*map(made, tools)],
            output_type=[output_type, pydantic_ai.DeferredToolRequests],
        )

    def context(self, ctx):
        return ctx.deps

    async def arun(self, agent, prompt, context=None):
        return await agent.run(prompt, deps=context)

    def run(self, agent, prompt, context=None):
        return asyncio.run(self.arun(agent, prompt, context))

    def output(self, result):
        return result.output

    def question(self, result):
        return next(iter(result.output.metadata.values()))["interrupt"]

    def resume(self, agent, result, approve=True, answer=None):
        ids = [call.tool_call_id for call in result.output.approvals]
        results = pydantic_ai.DeferredToolResults(
            approvals=dict.fromkeys(ids, approve or pydantic_ai.ToolDenied("Not today.")),
            metadata={} if answer is None else {call_id: {"answer": answer} for call_id in ids},
        )
        return asyncio.run(agent.run(message_history=result.all_messages(), deferred_tool_results=results))


def recorded(fn, *args, **kwargs):
    """The recording and the result."""
    results = []
    recording = record(lambda: results.append(fn(*args, **kwargs)))
    assert results, recording.detail(recording.root).traceback
    return recording, results[0]


def continued(first, *later):
    """As the collector gives a paused run: with those that resumed it."""
    details = {step.id: step for run in (first, *later) for step in run.details(run.steps)}
    index = first.index.model_copy(update={"continuations": [run.index for run in later]})
    return RecordedRun(index, lambda _, ids: [details[step_id] for step_id in ids])


def outline(recording):
    return [f"{step.name}:{step.status}" for step in recording.steps]
