"""schemathesis against the hub's own OpenAPI spec, on loopback, with a case in the hub to aim at."""

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error

from hub.centre import OWNER
from hub.server.app import create_app
from shared.wire.api import Role, SignIn
from tests.support.rig import PASSWORD


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
@pytest.mark.slow
def test_no_request_makes_the_hub_fail(rig):
    case = rig.case(rig.send(rig.clinic(), rig.exam(1.0)[:1]))
    known = {"case_id": case.id, "picture_id": next(iter(case.images))}
    rig.hub.accounts.add(name="reader", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
    operations = [
        each.ok()
        for each in schemathesis.openapi.from_dict(create_app(rig.hub).openapi()).get_all_operations()
    ]
    statuses = set()
    for operation in operations:
        token = rig.hub.accounts.sign_in(SignIn(name="reader", password=PASSWORD), "127.0.0.1").token

        @settings(max_examples=12)
        @given(
            st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]), st.booleans()
        )
        def call(request, aimed):
            if aimed and isinstance(request.path_parameters, dict):
                request.path_parameters |= {
                    key: known[key] for key in known if key in request.path_parameters
                }
            if isinstance(request.query, dict):
                request.query.pop("wait_s", None)  # a long poll is not a hang
            headers = {"Authorization": f"Bearer {token}"}  # noqa: B023
            response = request.call(base_url=rig.url, headers=headers, verify=False, timeout=60)
            statuses.add(response.status_code)
            request.validate_response(response, checks=[not_a_server_error])

        call()
    assert {200, 404, 422} <= statuses
