"""A client that openapi-python-client generates from the description does the main job."""

import importlib
import json
import subprocess
import sys

# The generator knows no NDJSON or NPY, so it is told to treat them as text and bytes.
SETTINGS = """
post_hooks: []
content_type_overrides:
  application/x-ndjson: text/plain
  application/x-npy: application/octet-stream
"""


def generate(daemon, folder):
    (folder / "settings.yaml").write_text(SETTINGS)
    command = [sys.executable, "-m", "openapi_python_client", "generate", "--meta=none"]
    command += [f"--url={daemon.url}/openapi.json", "--config=settings.yaml"]
    subprocess.run([*command, "--output-path=generated"], cwd=folder, check=True)


def test_a_generated_client_stores_searches_and_dedups(start_daemon, tmp_path, monkeypatch):
    daemon = start_daemon(api_key="secret")
    generate(daemon, tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    from generated import AuthenticatedClient, models

    def call(operation, name, **arguments):
        module = importlib.import_module(f"generated.api.{operation}")
        return module.sync(name, client=AuthenticatedClient(daemon.url, "secret"), **arguments)

    settings = models.Settings(type_=models.ItemType.DENSE, dim=2)
    assert call("collections.create_collection", "points", body=settings).metric == "cosine"
    points = [
        models.Item(id="p", vector=[3, 4], metadata=models.Metadata.from_dict({"lang": "en"})),
        models.Item(id=7, vector=[-1, 0]),
    ]
    assert call("items.upsert", "points", body=models.UpsertRequest(points)).ids == ["p", "7"]
    found = call("search.search", "points", body=models.SearchRequest(vector=[0, 1], k=1))
    assert [(m.id, m.score, m.metadata["lang"]) for m in found.matches] == [("p", 0.8, "en")]
    found = call("search.search_by_url", "points", vector="0,1", k=1)
    assert [(m.id, m.score) for m in found.matches] == [("p", 0.8)]

    notes = [models.Item(id="a", text="red fox"), models.Item(id="b", text="Red fox!")]
    verdicts = call("duplicates.dedup", "notes", body=models.DedupRequest(notes)).results
    assert [verdict.stored for verdict in verdicts] == [True, False]
    call("items.upsert", "notes", body=models.UpsertRequest(notes))
    group = models.Group.from_dict(json.loads(call("duplicates.find_duplicates", "notes")))
    assert (group.keep, group.duplicates[0].id) == ("a", "b")
    assert call("items.delete_item", "notes", id="a").deleted == 1
    assert call("items.get_item", "notes", id="a").error.code == "not_found"
