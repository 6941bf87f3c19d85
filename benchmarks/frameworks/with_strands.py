"""OpenInference rewrites the spans of Strands' own tracing."""

PACKAGES = ("strands-agents[openai]==1.72.0", "openinference-instrumentation-strands-agents")


def trace(recorder, provider):
    from opentelemetry.trace import set_tracer_provider

    set_tracer_provider(provider)
    if recorder == "openinference":
        from openinference.instrumentation.strands_agents import StrandsAgentsToOpenInferenceProcessor

        provider.add_span_processor(StrandsAgentsToOpenInferenceProcessor())


def prepare(instructions, tool):
    import strands
    from openai import AsyncOpenAI
    from strands.models.openai import OpenAIModel

    model = OpenAIModel(client=AsyncOpenAI(), model_id="scripted")
    agent = strands.Agent(
        model, name="shop", system_prompt=instructions, tools=[strands.tool(tool)], callback_handler=None
    )

    async def run(prompt):
        agent.messages.clear()
        await agent.invoke_async(prompt)

    return run
