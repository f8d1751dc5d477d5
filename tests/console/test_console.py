"""The console does what a user asks of it, and each command that it shows does the same."""

import json
import random

from playwright.sync_api import expect

TICKETS = """id,text,team,hours
t1,The printer on the third floor jams on every second page,office,2
t2,The printer on the fourth floor jams on every second page,office,3
t3,My laptop won't wake from sleep after the last update,it,5
t4,"The printer on the third floor jams, on every second page!",it,1
t5,Please order more coffee for the kitchen,office,0.5
"""
MARKUP = "<img src=x onerror=alert(1)><b>bold</b> &amp; it's $(echo run) `echo run` \\n"
NOTES = [{"id": "a", "text": "red fox"}, {"id": "b", "text": "red hen"}]


def test_a_new_user_loads_searches_and_finds_duplicates(console, daemon):
    console.open(daemon)
    expect(console.main).to_contain_text("Welcome")
    console.photograph("welcome")
    console.drop("tickets.csv", TICKETS)
    console.press("Load")
    expect(console.status).to_have_text("Loaded 5 items.")
    console.photograph("load")
    assert daemon.ask("GET", "tickets/items/t5").json()["metadata"] == {
        "team": "office",
        "hours": 0.5,
    }

    console.follow("Search them")
    console.search("coffee kitchen")
    console.expect_ids("t5")
    console.field("Metadata filter").fill('{"team": "it"}')
    console.search("printer jams")
    console.expect_ids("t4")
    assert [match["id"] for match in console.run()[0]["matches"]] == ["t4"]
    console.follow("More like this")
    console.expect_ids("t4", "t1", "t2", "t5", "t3")
    assert console.run()[0]["matches"][0]["score"] == 1
    console.photograph("search")

    console.follow("Duplicates")
    expect(console.status).to_contain_text("1 duplicate in 1 group")
    console.page.get_by_role("slider").fill("0.6")
    console.expect_ids("t1", "t4", "t2")
    expect(console.page.locator("mark")).to_have_text(["third", "fourth"])
    assert [len(group["duplicates"]) for group in console.run()] == [2]
    console.photograph("duplicates")


def test_the_sample_has_duplicates_to_find(console, daemon):
    console.open(daemon)
    console.press("Try a small sample")
    console.press("Load")
    console.follow("Find duplicates")
    expect(console.status).to_contain_text("3 duplicates in 2 groups")
    console.page.get_by_role("slider").fill("0.7")
    expect(console.status).to_contain_text("4 duplicates in 3 groups")
    console.photograph("sample")


def test_the_commands_shown_for_loading_store_the_same_items(console, daemon, tmp_path):
    (tmp_path / "Bob's tickets.csv").write_text(TICKETS)
    console.open(daemon)
    assert console.run() == [{"upserted": 1, "ids": ["a"]}]
    console.page.locator("[type=file]").set_input_files(tmp_path / "Bob's tickets.csv")
    console.press("Load")
    expect(console.status).to_have_text("Loaded 5 items.")
    loaded = daemon.ask("GET", "Bob-s-tickets/items").text

    daemon.ask("DELETE", "Bob-s-tickets")
    assert console.run("x-ndjson") == [{"upserted": 1}]
    console.run("cistern import", tmp_path)
    assert daemon.ask("GET", "Bob-s-tickets/items").text == loaded


def test_a_collection_is_created_filled_searched_by_vector_and_deleted(console, daemon):
    console.open(daemon, "new")
    console.field("Name").fill("points")
    console.field("Type").select_option("dense")
    console.field("Dimensions").fill("2")
    console.field("Metric").select_option("euclidean")
    console.photograph("create")
    assert console.run()[0]["metric"] == "euclidean"
    daemon.ask("DELETE", "points")
    console.press("Create")
    console.follow("Search")
    expect(console.main).to_contain_text("This collection is empty")

    console.follow("Load a CSV or JSONL file")
    console.drop("p.jsonl", '{"id": "p", "vector": [3, 4]}\n{"id": 7, "vector": [0, 1]}\n')
    console.press("Load")
    console.follow("Search them")
    console.search("0, 0")
    console.expect_ids("7", "p")
    expect(console.page.locator(".badge")).to_have_text(["1", "5"])
    assert [match["score"] for match in console.run()[0]["matches"]] == [1, 5]
    console.follow("Duplicates")
    expect(console.main).to_contain_text("No duplicates at this threshold")
    console.page.get_by_role("slider").press("End")
    console.expect_ids("p", "7")

    console.press("Delete…")
    console.photograph("delete")
    assert console.run("DELETE") == [{"deleted": True}]
    daemon.store("points", NOTES)
    console.press("Delete for good")
    expect(console.main).to_contain_text("Welcome")
    assert daemon.ask("GET", "points").status_code == 404


def test_sets_and_sparse_vectors_are_searched_as_they_are_typed(console, daemon):
    daemon.store("tags", [{"id": "a", "set": ["red", "7"]}, {"id": "b", "set": ["blue"]}])
    daemon.store("terms", [{"id": "s", "sparse": {"indices": [9, 4], "values": [3, 4]}}])
    console.open(daemon, "/tags")
    console.search("7, red")
    console.expect_ids("a")
    console.follow("terms")
    console.expect_ids("s")
    console.search("4:1")
    expect(console.page.locator(".badge")).to_have_text(["0.8"])


def test_long_texts_are_found_by_containment_and_show_a_late_difference(console, daemon):
    words = " ".join(f"word{n}" for n in range(300))
    texts = {"a": f"{words} red fox", "b": f"{words} red hen", "c": "a lazy old fox"}
    daemon.store("notes", [{"id": id, "text": text} for id, text in texts.items()])
    console.open(daemon, "/notes")
    console.search("red fox")
    expect(console.main).to_contain_text("score by containment")
    console.expect_ids("c", "a", "b")
    console.field("Score by").select_option("Containment")
    console.press("Search")
    console.expect_ids("a", "b", "c")

    console.follow("Duplicates")
    expect(console.page.locator("mark")).to_have_text(["fox", "hen"])
    expect(console.main).not_to_contain_text("word150")
    console.photograph("excerpt")
    console.page.get_by_role("button", name="show all").first.click()
    expect(console.page.locator(".content").first).to_have_text(texts["a"])


def test_a_long_file_shows_its_progress_and_then_its_index(console, daemon, tmp_path):
    draw = random.Random(1)
    rows = [{"vector": [draw.randint(-99, 99) for _ in range(8)]} for _ in range(12_000)]
    (tmp_path / "many.jsonl").write_text("\n".join(map(json.dumps, rows)))
    held = []
    console.page.route("**/items", lambda route: held.append(route))
    console.open(daemon)
    console.page.locator("[type=file]").set_input_files(tmp_path / "many.jsonl")
    with console.page.expect_request("**/items"):
        console.press("Load")
    for progress in ["Stored 5,000 of 12,000", "Stored 10,000 of 12,000", "Loaded 12,000 items"]:
        daemon.wait_until(lambda: console.page.wait_for_timeout(1) or held)
        held.pop().continue_()
        expect(console.main).to_contain_text(progress)
    console.page.unroute("**/items")

    daemon.wait_until(lambda: daemon.ask("GET", "many").json()["status"] == "ready")
    console.follow("many")
    console.follow("Index")
    bars = console.page.get_by_role("img", name="Bucket fill").locator("rect")
    expect(bars).not_to_have_count(0)
    histogram = console.run()[0]["fill"]["histogram"]
    shown = [int(note.split()[0].replace(",", "")) for note in bars.all_text_contents()]
    assert shown == histogram[: len(shown)] and sum(shown) == sum(histogram) > 0

    console.press("Measure")
    expect(console.page.get_by_role("img", name="Recall").locator("circle")).to_have_count(6)
    expect(console.page.get_by_role("row").last).to_contain_text("exact100%")
    assert console.run("/recall")[0]["recall"] == 1
    console.photograph("index")


def test_the_device_in_use_is_named(console, daemon):
    console.open(daemon)
    console.follow("Device: CPU")
    expect(console.main).to_contain_text("OpenCL devices")
    expect(console.main).to_contain_text(f"CPU, {console.run()[0]['instructions']}")
    console.photograph("device")


def test_stored_text_stays_text_in_the_page_and_in_a_shell(console, daemon):
    records = [{"id": f"{MARKUP}/#?{n}", "text": MARKUP, MARKUP: MARKUP} for n in range(2)]
    console.open(daemon)
    console.drop("<b>.jsonl", "\n".join(map(json.dumps, records)))
    console.press("Load")
    expect(console.status).to_have_text("Loaded 2 items.")
    assert console.run("x-ndjson") == [{"upserted": 1}]
    assert daemon.ask("GET", "b").json()["count"] == 2
    expect(console.main.locator("img, b")).to_have_count(0)

    console.follow("Search them")
    console.search(MARKUP)
    expect(console.status).to_contain_text("2 results")
    assert [match["score"] for match in console.run()[0]["matches"]] == [1, 1]
    for link, outcome in [("More like this", "1 result"), ("Duplicates", "1 duplicate")]:
        console.follow(link)
        expect(console.status).to_contain_text(outcome)
        expect(console.page.locator(".content")).to_have_text([MARKUP, MARKUP])
        expect(console.main.locator("img, .content b")).to_have_count(0)


def test_the_policy_forbids_markup_and_inline_scripts(console, daemon):
    policy = console.open(daemon).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    attempt = "() => { try { document.body.innerHTML = '<p>' } catch (e) { return e.name } }"
    assert console.page.evaluate(attempt) == "TypeError"
    daemon.wait_until(lambda: console.page.wait_for_timeout(1) or console.faults)
    assert "TrustedHTML" in console.faults.pop()


def test_it_asks_for_the_key_and_never_shows_it(console, start_daemon):
    daemon = start_daemon(api_key="to-write", read_key="to-read")
    daemon.store("notes", NOTES)
    console.open(daemon, "/notes")
    console.press("Cancel")
    console.press("Enter the key")
    console.field("Key").fill("wrong")
    console.press("Use this key")
    expect(console.page.get_by_text("That key is wrong.")).to_be_visible()
    console.photograph("key")
    console.page.keyboard.type("to-read\n")
    console.expect_ids("a", "b")

    console.page.reload()
    console.search("fox")
    console.expect_ids("a")
    assert console.run()[0]["matches"][0]["id"] == "a"
    assert "to-read" not in console.page.content() + "".join(console.requested)

    console.follow("Load a file")
    console.drop("more.csv", "text\nblue jay\n")
    console.press("Load")
    expect(console.alert).to_contain_text("read key cannot change anything")
    console.press("Change key")
    console.page.keyboard.type("to-write\n")
    console.press("Load")
    expect(console.status).to_have_text("Loaded 1 item.")


def test_the_keyboard_alone_does_the_main_job(console, daemon, tmp_path):
    keyboard, focused = console.page.keyboard, console.page.locator(":focus")

    def tab_to(text, key="Tab"):
        for _ in range(20):
            keyboard.press(key)
            if text in console.page.evaluate("document.activeElement.textContent.slice(0, 30)"):
                expect(focused).not_to_have_css("outline-style", "none")
                return keyboard.press("Enter")
        raise AssertionError(f"{key} never reaches {text}")

    (tmp_path / "tickets.csv").write_text(TICKETS)
    console.open(daemon)
    expect(console.main).to_contain_text("Welcome")
    tab_to("New collection")
    expect(console.field("Name")).to_be_focused()
    keyboard.type("desk\n")
    expect(focused).to_have_attribute("type", "file")
    with console.page.expect_file_chooser() as chooser:
        keyboard.press("Space")
    chooser.value.set_files(tmp_path / "tickets.csv")
    for label in ["Load", "Search them"]:
        expect(focused).to_have_text(label)
        keyboard.press("Enter")
    expect(console.field("Query")).to_be_focused()
    keyboard.type("coffee\n")
    console.expect_ids("t5")
    tab_to("Duplicates", "Shift+Tab")
    expect(focused).to_have_attribute("type", "range")
    keyboard.press("PageDown")
    console.expect_ids("t1", "t4", "t2")


def test_it_follows_the_colour_scheme_and_fits_a_phone(console, daemon):
    daemon.store("notes", NOTES)
    console.page.set_viewport_size({"width": 375, "height": 700})
    console.open(daemon, "/notes/search?id=a")
    console.expect_ids("a", "b")
    assert console.page.evaluate("document.documentElement.scrollWidth") <= 375
    console.photograph("phone")
    for scheme, colour in [("light", "rgb(246, 248, 249)"), ("dark", "rgb(16, 22, 25)")]:
        console.page.emulate_media(color_scheme=scheme)
        expect(console.page.locator("body")).to_have_css("background-color", colour)


def test_errors_and_empty_states_say_what_to_do(console, daemon):
    daemon.store("points", [{"id": "p", "vector": [3, 4]}])
    console.open(daemon, "/missing")
    expect(console.main).to_contain_text('There is no collection "missing"')
    console.follow("points")
    for query, message in [("1, x", '"x" is not a number'), ("1 2 3", "dimensions")]:
        console.search(query)
        expect(console.alert).to_contain_text(message)
    console.photograph("error")
    console.field("At least").fill("0.99")
    console.search("1 0")
    expect(console.main).to_contain_text("Nothing matches")
    daemon.stop()
    console.press("Search")
    expect(console.alert).to_contain_text("does not answer")
