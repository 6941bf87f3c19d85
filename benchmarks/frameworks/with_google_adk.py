"""OpenInference replaces the spans of ADK's own tracing."""

PACKAGES = ("google-adk==2.17.1", "litellm", "openinference-instrumentation-google-adk")


def trace(recorder, provider):
    from opentelemetry.trace import set_tracer_provider

    set_tracer_provider(provider)
    if recorder == "openinference":
        from openinference.instrumentation.google_adk import GoogleADKInstrumentor

        GoogleADKInstrumentor().instrument(tracer_provider=provider)


def prepare(instructions, tool):
    import os

    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    from google.adk import Agent
    from google.adk.models.lite_llm import LiteLlm
    from google.adk.runners import InMemoryRunner

    model = LiteLlm("openai/scripted", api_base=os.environ["OPENAI_BASE_URL"])
    runner = InMemoryRunner(Agent(name="shop", model=model, instruction=instructions, tools=[tool]))
    return lambda prompt: runner.run_debug(prompt, session_id=prompt, quiet=True)
