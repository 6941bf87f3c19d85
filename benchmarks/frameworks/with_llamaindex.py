"""LlamaIndex's own tracing is its OpenTelemetry package."""

PACKAGES = (
    "llama-index-core==0.14.26",
    "llama-index-llms-openai-like",
    "llama-index-observability-otel",
    "openinference-instrumentation-llama-index",
)


def trace(recorder, provider):
    if recorder == "openinference":
        from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

        LlamaIndexInstrumentor().instrument(tracer_provider=provider)
        return
    from llama_index.observability.otel import LlamaIndexOpenTelemetry
    from opentelemetry.sdk.trace.export import SpanExporter
    from opentelemetry.trace import set_tracer_provider

    # It keeps to the provider that is set first, so its own exporter gets nothing.
    set_tracer_provider(provider)
    LlamaIndexOpenTelemetry(span_exporter=SpanExporter()).start_registering()


def prepare(instructions, tool):
    import os

    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.llms.openai_like import OpenAILike

    kind = {"is_chat_model": True, "is_function_calling_model": True, "context_window": 100_000}
    model = OpenAILike(model="scripted", api_base=os.environ["OPENAI_BASE_URL"], **kind)
    agent = FunctionAgent(name="shop", llm=model, system_prompt=instructions, tools=[tool], streaming=False)
    return lambda prompt: agent.run(user_msg=prompt)
