"""Signing in to the clouds. Default credentials are dummies that the test gives, so none is looked for."""

import os
import re
import sys
import time
import traceback
from pathlib import Path

import pytest
from google.auth import exceptions as google_errors
from google.oauth2.credentials import Credentials

from contractbench.agents import AgentOptions, key_variables, price_known, resolve_agent
from contractbench.errors import HarnessError, UsageError
from contractbench.origin import install_command
from tests.support.model_play import AZURE, BEDROCK, KEY, VERTEX, VERTEX_CLAUDE, on_bedrock, play, signed_in
from tests.support.provider_script import Fault, replies

LOOPBACK = AgentOptions(base_url="http://127.0.0.1:9")
SESSION = "dummy-session-0123456789"
PROJECT = {"GOOGLE_CLOUD_PROJECT": "dummy-project"}


def echo_headers(seen):
    return Fault(
        403, f"Denied: {seen.headers.get('authorization')} {seen.headers.get('x-amz-security-token')}"
    )


def said(played):
    return "".join(traceback.format_exception(played.error)) + played.trace.model_dump_json()


@pytest.mark.parametrize(
    "path", ["", "/", "/openai", "/openai/v1/", "/openai/deployments/x/chat/completions"]
)
def test_azure_is_reached_at_its_v1_api_from_any_form_of_its_endpoint(path):
    (seen,) = play(AZURE, replies(), query=path).requests

    assert (seen.target, seen.model, seen.headers["api-key"]) == (
        "/openai/v1/responses",
        "team-deployment",
        KEY,
    )


def test_azure_takes_a_bearer_token():
    (seen,) = play(AZURE, replies(), environment={"AZURE_OPENAI_AD_TOKEN": KEY}).requests

    assert "api-key" not in seen.headers


@pytest.fixture
def azure_tokens(monkeypatch):
    """What DefaultAzureCredential gives, or raises."""
    from azure.core.credentials import AccessToken

    given = []

    class Credential:
        def get_token(self, scope, **_):
            assert scope == "https://cognitiveservices.azure.com/.default"
            if isinstance(given[0], Exception):
                raise given[0]
            return AccessToken(given[0], int(time.time()) + 3600)

    monkeypatch.setattr("azure.identity.DefaultAzureCredential", Credential)
    return given


@pytest.mark.heavy
def test_azures_default_credential_is_used_and_its_token_is_in_no_error(azure_tokens):
    azure_tokens.append(KEY)

    played = play(AZURE, replies("true", Fault(403, f"Denied: {KEY}")), environment={}, fails=UsageError)

    assert (played.shown, KEY in said(played)) == (["(no output)"], False)
    assert "Check your Azure credentials" in str(played.error)


@pytest.mark.heavy
def test_an_azure_sign_in_that_fails_stops_the_run(azure_tokens):
    from azure.identity import CredentialUnavailableError

    azure_tokens.append(CredentialUnavailableError("None of them."))

    assert "az login" in str(play(AZURE, replies(), environment={}, fails=UsageError).error)


@pytest.mark.heavy
@pytest.mark.parametrize("source", ["environment", "profile"])
def test_bedrock_signs_with_aws_credentials_and_the_session_token_is_in_no_error(source):
    keys = {"aws_access_key_id": KEY, "aws_secret_access_key": "dummy", "aws_session_token": SESSION}
    Path("aws").write_text("[team]\n" + "\n".join(f"{name}={value}" for name, value in keys.items()))
    given = {
        "environment": {name.upper(): value for name, value in keys.items()},
        "profile": {"AWS_SHARED_CREDENTIALS_FILE": "aws", "AWS_PROFILE": "team"},
    }[source] | {"AWS_DEFAULT_REGION": "eu-west-1"}

    played = play(BEDROCK, echo_headers, environment=given, headers={"x-team": "evals"}, fails=UsageError)

    (seen,) = played.requests
    assert "/eu-west-1/bedrock/aws4_request" in seen.headers["authorization"]
    assert "x-team" in seen.headers["authorization"]
    assert seen.headers["x-amz-security-token"] == SESSION and SESSION not in said(played)
    assert "Check your AWS credentials" in str(played.error)


@pytest.mark.heavy
def test_bedrock_without_credentials_or_a_region_says_what_to_set(monkeypatch):
    monkeypatch.setattr("boto3.Session.get_credentials", lambda _: None)

    with pytest.raises(UsageError, match="Set AWS_REGION"):
        resolve_agent(BEDROCK, LOOPBACK)
    os.environ["AWS_REGION"] = "us-east-1"
    with pytest.raises(UsageError, match=r"Set AWS_BEARER_TOKEN_BEDROCK, or .*AWS_PROFILE"):
        resolve_agent(BEDROCK, LOOPBACK)
    os.environ |= {"AWS_REGION": "US East", "AWS_BEARER_TOKEN_BEDROCK": KEY}
    with pytest.raises(UsageError, match="US East"):
        resolve_agent(BEDROCK, LOOPBACK)


@pytest.mark.parametrize(
    ("spec", "module", "extra"), [(AZURE, "azure.identity", "azure"), (BEDROCK, "boto3", "bedrock")]
)
def test_a_missing_sdk_names_its_extra(monkeypatch, spec, module, extra):
    monkeypatch.setitem(sys.modules, module, None)

    with pytest.raises(UsageError, match=re.escape(install_command(extra))):
        resolve_agent(spec, LOOPBACK)


@pytest.mark.parametrize("spec", [VERTEX, VERTEX_CLAUDE])
def test_vertex_uses_default_credentials_in_their_project_and_their_token_is_in_no_error(monkeypatch, spec):
    monkeypatch.setattr("google.auth.default", lambda **_: (Credentials(KEY), "own-project"))
    given = {"GOOGLE_APPLICATION_CREDENTIALS": "dummy.json", "GOOGLE_CLOUD_LOCATION": "europe-west4"}

    played = play(spec, echo_headers, environment=given | {"GOOGLE_API_KEY": "for-gemini"}, fails=UsageError)

    (seen,) = played.requests
    assert "/projects/own-project/locations/europe-west4/" in seen.target
    assert "Check your Google Cloud credentials" in str(played.error) and KEY not in said(played)


def test_vertex_takes_a_bearer_token():
    (seen,) = play(VERTEX, replies(), environment=PROJECT | {"GOOGLE_OAUTH_ACCESS_TOKEN": KEY}).requests

    assert "/projects/dummy-project/locations/global/" in seen.target


@pytest.mark.parametrize("spec", [VERTEX, VERTEX_CLAUDE])
@pytest.mark.parametrize(
    ("error", "fails"),
    [(google_errors.RefreshError, UsageError), (google_errors.TransportError, HarnessError)],
)
@pytest.mark.heavy
def test_a_refused_google_sign_in_stops_the_run_and_an_unreachable_one_does_not(
    monkeypatch, spec, error, fails
):
    class Failing(Credentials):
        def refresh(self, _):
            raise error("No.")

    monkeypatch.setattr("google.auth.default", lambda **_: (Failing(None), None))

    played = play(spec, replies(), environment=PROJECT, provider_retries=0, fails=fails)

    assert ("gcloud auth" in str(played.error)) == (fails is UsageError)


@pytest.mark.parametrize(
    ("spec", "advice"), [(AZURE, "AZURE_OPENAI_ENDPOINT"), (VERTEX, "Set GOOGLE_CLOUD_PROJECT")]
)
def test_a_cloud_that_is_not_set_up_says_what_to_set(spec, advice):
    with pytest.raises(UsageError, match=advice):
        resolve_agent(spec, AgentOptions())


@pytest.mark.parametrize("spec", ["azure/gpt-4.1", VERTEX, VERTEX_CLAUDE, on_bedrock(BEDROCK)])
def test_list_prices_are_known_in_the_clouds(spec):
    os.environ |= signed_in(spec)

    assert price_known(resolve_agent(spec, LOOPBACK))
    assert play(spec, replies()).trace.cost > 0


def test_a_worker_is_told_a_clouds_variables():
    assert {"AWS_REGION", "AWS_SESSION_TOKEN"} < set(key_variables(BEDROCK))
