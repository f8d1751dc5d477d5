"""The console trains, classifies and shows statistics."""
# mypy: allow-untyped-defs

from playwright.sync_api import expect

LOW, HIGH = "<b>low</b>", "high"
POINTS = [
    {"id": f"p{i}", "vector": [i, -2 * i, 5], "metadata": {"n": i, "kind": LOW if i < 20 else HIGH}}
    for i in range(40)
]


def test_a_forest_is_trained_and_then_classifies_and_scores(console, daemon):
    daemon.store("points", POINTS)
    console.open(daemon, "/points/labels")
    expect(console.field("Metadata field with the labels")).to_have_value("kind")
    console.field("Query").fill("1, -2, 5")
    console.press("Classify")
    expect(console.status).to_have_text(f"{LOW}, by the neighbours.")
    console.press("Train")
    expect(console.main).to_contain_text("of 40 held-out items")
    console.press("Classify")
    expect(console.status).to_have_text(f"{LOW}, by the forest.")
    assert console.run("classify")[0]["label"] == LOW
    console.photograph("labels")

    console.follow("Search")
    console.field("Score by").select_option("forest")
    console.field("Results").fill("1")
    console.search("39, -78, 5")
    expect(console.status).to_contain_text("1 result, best first")
    assert console.run()[0]["matches"][0]["metadata"]["kind"] == HIGH


def test_statistics_show_dimensions_correlations_and_sizes(console, daemon):
    daemon.store("points", POINTS)
    daemon.store("tags", [{"set": [1]}, {"set": [1, 2, 3]}])
    console.open(daemon, "/points/stats")
    expect(console.page.get_by_role("row").nth(3).get_by_role("cell")).to_have_text(list("2505"))
    console.press("Find the strongest")
    expect(console.page.get_by_role("row").last.get_by_role("cell")).to_have_text(["0 and 1", "-1"])
    console.photograph("stats")
    console.open(daemon, "/tags/stats")
    expect(console.page.locator("dd")).to_have_text(
        ["2", "1", "1.5", "2", "2.5", "2.8", "2.98", "3"]
    )
