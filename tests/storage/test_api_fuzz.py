"""Schemathesis sends the run routes what their OpenAPI description allows, and what it does not."""

import schemathesis
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from flightreel_collector.app import create_app
from tests.storage.spans import Trace, send


def test_no_request_about_runs_gets_a_server_error(collector):
    app = create_app(collector)
    client = TestClient(app, base_url="http://127.0.0.1")
    schema = schemathesis.openapi.from_dict(app.openapi()).include(tag="runs")
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 10
    trace = Trace()
    root = trace.step("support")

    for operation in operations:
        send(collector, root)

        @settings(max_examples=10, suppress_health_check=list(HealthCheck))
        @given(
            st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode), st.booleans()
        )
        def answers(case, of_a_real_run):
            if of_a_real_run and "run" in (case.path_parameters or {}):
                case.path_parameters["run"] = trace.id
            request = case.as_transport_kwargs(base_url="http://127.0.0.1")
            body = {"json": request["json"]} if "json" in request else {}
            response = client.request(request["method"], request["url"], params=request["params"], **body)
            assert response.status_code < 500

        answers()
