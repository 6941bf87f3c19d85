import time

import pytest
from genai_prices import Usage, calc_price

from flightreel.core import spanformat
from flightreel_collector.insights import nodes, outcomes, prices
from flightreel_collector.insights.costs import Call, Pricing
from flightreel_collector.insights.spending import spending
from flightreel_collector.roles import LOCAL_USER
from flightreel_collector.runs import runs
from flightreel_collector.runs.filters import RunFilters
from tests.feedback.world import run, usage

SONNET, LLAMA = "claude-sonnet-4-5", "llama-3.3-70b-versatile"


def cost(model, provider=None, host=None, prompt=10_000, cached=0, **extra):
    return Pricing().cost(Call(model, prompt, 1000, cached, time.time_ns(), provider, host, extra))


def due(model, seller=None, prompt=10_000, completion=1000, **more):
    counts = Usage(input_tokens=prompt, output_tokens=completion, **more)
    return float(calc_price(counts, model, provider_id=seller).total_price)


@pytest.mark.parametrize(
    ("model", "provider", "host", "listed_as", "seller"),
    [
        ("us.anthropic.claude-sonnet-4-6", "amazon_bedrock", None, None, "aws"),
        ("us.anthropic.claude-sonnet-4-6", "anthropic-bedrock", None, None, "aws"),
        ("global.anthropic.claude-opus-4-6-v1", None, None, None, "aws"),
        (
            "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-4-6",
            "aws.bedrock",
            None,
            "us.anthropic.claude-sonnet-4-6",
            "aws",
        ),
        (LLAMA, "groq", None, None, "groq"),
        (LLAMA, "openai", "api.groq.com", None, "groq"),
        (f"groq/{LLAMA}", "LitellmModel", None, LLAMA, "groq"),
        ("deepseek/deepseek-r1", "openai", "openrouter.ai", None, "openrouter"),
        ("gpt-4o", "azure.ai.openai", None, None, "azure"),
        ("models/gemini-2.5-flash", "gcp.gemini", None, "gemini-2.5-flash", "google"),
        (SONNET, "openai", "gateway.internal", None, "anthropic"),
    ],
)
def test_a_call_costs_its_own_seller_s_price(model, provider, host, listed_as, seller):
    assert cost(model, provider, host) == pytest.approx(due(listed_as or model, seller))


@pytest.mark.parametrize(
    ("model", "provider", "host", "expected"),
    [
        ("deepseek-r1", "ollama", None, 0),
        ("deepseek-r1:8b", "openai", "localhost", 0),
        ("deepseek/deepseek-r1:free", "openai", "openrouter.ai", 0),
        ("mistral-large-latest", "openai", "10.0.0.5", None),
        ("gpt-4o", "groq", None, None),
    ],
)
def test_a_model_that_is_not_bought_gets_no_hosted_price(model, provider, host, expected):
    assert cost(model, provider, host) == expected


@pytest.mark.parametrize(
    ("model", "prompt", "extra"),
    [
        (SONNET, 30_000, {"cache_write_tokens": 20_000}),
        (SONNET, 250_000, {"cache_write_tokens": 20_000, "cache_write_1h_tokens": 5000, "web_searches": 3}),
        ("gemini-2.0-flash", 30_000, {"input_audio_tokens": 8000, "cache_audio_read_tokens": 0}),
    ],
)
def test_all_of_the_usage_is_priced(model, prompt, extra):
    expected = due(model, prompt=prompt, cache_read_tokens=9000, **extra)

    assert cost(model, prompt=prompt, cached=9000, **extra) == pytest.approx(expected)
    assert expected > cost(model, prompt=prompt, cached=9000)


def test_spending_adds_up_by_time_model_graph_and_user(collector):
    written = {spanformat.CACHE_WRITE_TOKENS: 600, spanformat.PROVIDER: "anthropic"}
    for _ in range(2):
        run(collector, call=usage(SONNET, **written), user="kim")
    run(collector, error=ValueError(), call=usage(SONNET, 250_000, **written), user="kim")
    run(collector, "billing", call=usage("gpt-4o"), ago=3600)
    run(collector, "billing", call=usage("acme-7"))
    kim = sum(due(SONNET, None, prompt, 100, cache_write_tokens=600) for prompt in (1000, 1000, 250_000))
    plain = due("gpt-4o", None, 1000, 100)

    found = spending(collector, RunFilters(), buckets=2)
    assert [each.cost for each in found.buckets] == pytest.approx([plain, kim])
    assert [each.name for each in found.models] == [SONNET, "gpt-4o", "acme-7"]
    assert {each.name: each.cost for each in found.graphs} == pytest.approx(
        {"support": kim, "billing": plain}
    )
    assert {each.name: each.cost for each in found.users} == pytest.approx({"kim": kim, None: plain})
    assert (found.total.calls, found.total.unpriced_calls, found.unpriced_models) == (5, 1, ["acme-7"])
    assert nodes.node_stats(collector, RunFilters(user="kim")).nodes[0].cost == pytest.approx(kim)


def test_a_team_s_price_comes_first_and_the_closest_one_wins(collector):
    more = {
        spanformat.CACHE_READ_TOKENS: 400,
        spanformat.CACHE_WRITE_TOKENS: 100,
        spanformat.PROVIDER: "ollama",
    }
    for model in ("acme-7", "acme-70", "gpt-4o"):
        run(collector, call=usage(model, **more))
    for model, rate in (("acme*", 1), ("acme-70", 2), ("gpt-4o", 9), ("gpt-4o", 3)):
        price = prices.Price(model=model, input=rate, output=10, cache_read=0, cache_write=5)
        prices.set_price(collector, LOCAL_USER, price)

    costs = {each.name: each.cost * 1e6 for each in spending(collector, RunFilters()).models}
    assert costs == pytest.approx({"acme-7": 2000, "acme-70": 2500, "gpt-4o": 3000})


def test_a_listed_run_has_its_answer_and_its_cost(collector):
    chat = '{"messages":[{"role":"user","content":"Hi"},{"role":"assistant","content":"On its way."}]}'
    run(collector, call=usage("gpt-4o"), output=chat)
    run(collector, error=ValueError(), call=usage("acme-7"))
    listed = runs.list_runs(collector).items
    outcomes.fill_in(collector, listed)

    assert [(each.output_preview, each.cost) for each in listed] == [
        ("", None),
        ("On its way.", pytest.approx(due("gpt-4o", None, 1000, 100))),
    ]
