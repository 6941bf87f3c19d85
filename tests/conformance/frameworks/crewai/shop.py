import os
import tempfile

# Before the import, which reads them.
os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    CREWAI_TESTING="true",
    XDG_DATA_HOME=(_home := tempfile.TemporaryDirectory()).name,
)

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

from tests.conformance.shops import MODEL, POLICY, Shop, lookup, refund


def llm():
    return LLM(model=MODEL, provider="openai", base_url=os.environ["OPENAI_BASE_URL"], max_retries=0)


def agent(role="clerk", policy=POLICY, tools=(lookup, refund), **options):
    tools = [each if hasattr(each, "args_schema") else tool(each) for each in tools]
    return Agent(
        role=role, goal="Help.", backstory=policy, tools=tools, llm=llm(), max_retry_limit=0, **options
    )


def task(description="{prompt}", agent=None, **options):
    return Task(description=description, expected_output="Words.", agent=agent, **options)


def crewai(policy=POLICY):
    clerk = agent(policy=policy)
    crew = Crew(name="shop", agents=[clerk], tasks=[task(agent=clerk, name="settle")])

    def stream(prompt):
        crew.stream = True
        return [chunk.content for chunk in crew.kickoff({"prompt": prompt}) if chunk.tool_call is None]

    return Shop(
        crew,
        lambda prompt: crew.kickoff({"prompt": prompt}).raw,
        stream,
        "settle",
        editable="inputs",
        system=lambda policy: f"You are clerk. {policy}\nYour personal goal is: Help.",
        from_top=True,
        survives_tool_errors=True,
    )


BUILDERS = [crewai]
