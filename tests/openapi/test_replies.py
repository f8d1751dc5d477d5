"""No request gets a 5xx, or a reply outside the description. EXAMPLES=1000 tries for longer."""

import json
import os
from typing import Any

import hypothesis
import jsonschema_rs
import openapi_spec_validator
import pytest
import requests
import schemathesis
from schemathesis import GenerationMode
from schemathesis.specs.openapi import checks

EXAMPLES = int(os.environ.get("EXAMPLES", 12))
CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
CONTENTS: dict[str, list[dict[str, Any]]] = {
    "notes": [{"text": "the quick brown fox"}, {"text": "The quick brown fox!"}, {"text": "hen"}],
    "points": [{"vector": [1]}, {"vector": [2]}, {"vector": [-3e38]}],
    "tags": [{"set": ["red", 7]}, {"set": ["7", "red"]}, {"set": [""]}],
    "terms": [{"sparse": {"indices": [0, i], "values": [1, 2]}} for i in (9, 9, 4)],
}
JSON, NDJSON, NPY = "application/json", "application/x-ndjson", "application/x-npy"


def fill(daemon, name):
    """Most requests must meet items, or they would only ever get a 404."""
    items = zip(["a", "b", "0"], CONTENTS[name], strict=True)
    daemon.ask("DELETE", name)
    daemon.store(name, [{"id": id, "metadata": {"lang": "en"}} | item for id, item in items])


def validator(description, schema):
    return jsonschema_rs.Draft202012Validator(schema | {"components": description["components"]})


def check(description, case, reply):
    case.validate_response(reply, checks=CHECKS)
    if reply.headers["content-type"] == [NDJSON]:
        stream = case.operation.definition.raw["responses"]["200"]["content"][NDJSON]
        for line in reply.content.splitlines():
            validator(description, stream["x-itemSchema"]).validate(json.loads(line))


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from objects_in(each)


@pytest.fixture
def description(daemon):
    return requests.get(f"{daemon.url}/openapi.json").json()


@pytest.fixture
def operations(daemon):
    api = schemathesis.openapi.from_url(f"{daemon.url}/openapi.json")
    return [operation.ok() for operation in api.get_all_operations()]


def test_it_is_openapi_3_1_and_its_examples_fit_their_schemas(description):
    openapi_spec_validator.validate(description, cls=openapi_spec_validator.OpenAPIV31SpecValidator)
    holders = [each for each in objects_in(description) if "example" in each]
    assert len(holders) > 20
    for holder in holders:
        validator(description, holder["schema"]).validate(holder["example"])
        for line in holder["example"].splitlines() if "x-itemSchema" in holder else []:
            validator(description, holder["x-itemSchema"]).validate(json.loads(line))


def test_each_operation_succeeds_with_its_examples(daemon, description, operations):
    for operation in operations:
        fill(daemon, "notes")
        definition = operation.definition.raw
        if definition["operationId"] == "shard":  # Only a node can ask it; see tests/cluster.
            continue
        parts: dict[str, Any] = {
            part: {p.name: p.definition["example"] for p in given if "example" in p.definition}
            for part, given in [
                ("path_parameters", operation.path_parameters),
                ("query", operation.query),
            ]
        }
        if definition["operationId"] == "restore":
            snapshot = daemon.ask("GET", "notes/snapshot").content
            parts |= {"body": snapshot, "media_type": "application/octet-stream"}
        elif "requestBody" in definition:
            parts["query"] = {}
            body = definition["requestBody"]["content"][JSON]["example"]
            parts |= {"body": body, "media_type": JSON}
        if operation.method.upper() == "PUT":
            daemon.ask("DELETE", "notes")
        if definition["operationId"] == "train":
            daemon.ask("DELETE", "notes")
            examples = [{"vector": [i], "metadata": {"kind": i > 6}} for i in range(1, 13)]
            daemon.store("notes", examples)
        case = operation.Case(**parts)
        reply = case.call()
        assert reply.status_code < 300, (operation.label, reply.text)
        check(description, case, reply)


def test_uploads_and_refused_keys_get_described_replies(start_daemon, description):
    """Schemathesis can send neither NDJSON nor NPY, and its daemon has no keys."""
    daemon = start_daemon(api_key="write", read_key="read")
    head = b"{'descr': '|u1', 'fortran_order': False, 'shape': (2, 1)}\n"
    npy = b"\x93NUMPY\1\0" + bytes([len(head), 0]) + head
    for key, media_type, body, status, schema in [
        ("write", NDJSON, b'{"vector": [1]}', 200, "Upserted"),
        ("write", NDJSON, b'{"vector": [1]}\n{"vector": [0]}', 400, "Error"),
        ("write", NPY, npy + b"\1\2", 200, "Upserted"),
        ("write", NPY, npy + b"\1\0", 400, "Error"),
        ("read", JSON, b'{"vector": [1]}', 403, "Error"),
        ("wrong", JSON, b'{"vector": [1]}', 401, "Error"),
    ]:
        headers = {"Authorization": f"Bearer {key}", "Content-Type": media_type}
        reply = requests.post(f"{daemon.url}/v1/collections/points/items", body, headers=headers)
        assert reply.status_code == status, reply.text
        validator(description, {"$ref": f"#/components/schemas/{schema}"}).validate(reply.json())


def fuzz(daemon, description, operation, mode):
    @hypothesis.settings(
        max_examples=EXAMPLES,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(operation.as_strategy(mode))
    def send(case):
        check(description, case, case.call())
        for name in CONTENTS:
            case.path_parameters["name"] = name
            check(description, case, case.call())

    for name in CONTENTS:
        fill(daemon, name)
    send()


@pytest.mark.parametrize("mode", GenerationMode)
def test_schemathesis_finds_no_fault(daemon, description, operations, mode):
    for operation in operations:
        if "{name}" in operation.path:
            fuzz(daemon, description, operation, mode)
