from crewai import Agent, Task

from flightreel.integrations.agent_runs.graph_tools import refusing

HOOKS = [refusing(each, "__init__", "CrewAI") for each in (Agent, Task)]
