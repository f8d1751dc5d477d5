"""A file as people save it gives the clean file's items, or a message that names the cause."""

import json
import math

from playwright.sync_api import expect

CLEAN = 'id,text,hours\na,Café fox,2\nb,"red, ""hen""",3.5\n'
ITEMS = [
    {"id": "a", "text": "Café fox", "metadata": {"hours": 2}},
    {"id": "b", "text": 'red, "hen"', "metadata": {"hours": 3.5}},
]
JSONL = "\n".join(map(json.dumps, ITEMS))
ALIKE = {
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "unicode.txt": 'id\ttext\thours\na\tCafé fox\t2\nb\tred, "hen"\t3.5\n'.encode("utf-16"),
    "semicolons.csv": 'sep=;\nID;Text;hours;\na;Café fox;2;\n;;;\nb;"red, ""hen""";3.5;\n',
    "title.csv": f"Tickets, by team\n\n{CLEAN}",
    "spaced.csv": 'id, text, hours\na, Café fox, 2\nb, "red, ""hen""", 3.5\n',
    "export.jsonl": f"\ufeff{JSONL}\r\n\r\n",
}
STRAY = 'id\ttext\na\t"Hello there\nb\tfox\nc\then\nd\ta nail of 5"\ne\tlast\n'
TEXTS = [
    ("a.csv", "title\nRed fox | News\nBlue hen | News\n", ["Red fox | News", "Blue hen | News"]),
    ("a.csv", "name\nSmith, John\nDoe, Jane\n", ["Smith, John", "Doe, Jane"]),
    ("a.csv", "price\n1,5\n2,5\n", ["1,5", "2,5"]),
    ("a.csv", "name, city\nAcme,Oslo\nBolt,Rome\n", ["Acme", "Bolt"]),
    ("a.csv", "Customers\nname,city\nAcme,Oslo\nBolt,Rome\n", ["Acme", "Bolt"]),
    ("a.csv", "Customers, by city\n\nname,city\nAcme,Oslo\nBolt,Rome\n", ["Acme", "Bolt"]),
    ("a.csv", 'id,text\na,"Dear Ann,\nhello, and\nbye"\n', ["Dear Ann,\nhello, and\nbye"]),
    ("a.txt", 'Hello, you\n"Well, fine\nGood, bye\n', ["Hello, you", '"Well, fine', "Good, bye"]),
    ("a.txt", "mail, text, or call\nred hen\n", ["mail, text, or call", "red hen"]),
    ("a.jsonl", r'{"text": "\"n\": {", "n": [{"n": 1}, {"n": 2}]}', ['"n": {']),
]
FAULTS = [
    ("a.csv", CLEAN.encode("cp1252"), "Line 2: this is not UTF-8"),
    ("a.csv", f"{CLEAN}c,red, hen,1\n", "Line 4: there are 4 cells, but the header has 3"),
    ("a.csv", f'{CLEAN}c,"red hen,1\n', "Line 4: a quote opens here and never closes"),
    ("a.csv", f"{CLEAN}a,hen,1\n", 'Line 4: the id "a" is also on line 2'),
    ("a.csv", "text,text\na,b\n", 'Line 1: two columns are named "text"'),
    ("a.csv", "vector\n1 2\n1 x\n", 'Line 3: "x" is not a number'),
    ("a.tsv", STRAY, "Line 2: a quote opens here and closes on line 5"),
    ("a.csv", STRAY.replace("\t", ","), "Line 2: a quote opens here and closes on line 5"),
    ("a.csv", "id;vector\na;0,1 0,9\n", 'Line 2: "0,1" is not a number'),
    ("a.csv", "id;vector\na;1,,2\n", "Line 2: a number is missing beside a comma"),
    ("a.jsonl", '{"text": "a", "te\\u0078t": "b"}', 'Line 1: "te\\u0078t" is given twice'),
    ("a.jsonl", '{"text": "a", "metadata": {"n": 1, "n": 2}}', 'Line 1: "n" is given twice'),
    ("a.xlsx", b"PK\x03\x04", "Save it as CSV"),
    ("a.json", json.dumps(ITEMS), "Line 1: this is a JSON array"),
    ("a.jsonl", f'{JSONL}\n{{"id": "c"}}', 'Line 3: this record has no "text"'),
    ("a.csv", "\n", "This file is empty"),
]

# The reader's own modules, with the guesses that the preview offers.
READ = """async ([name, bytes]) => {
    const load = (name) => import(`./console/${name}.js`);
    const [{ openSource, guessColumn, guessIdColumn }, { check, itemsOf }, { guessType }] =
        await Promise.all(["source", "records", "content"].map(load));
    const { signal } = new AbortController();
    try {
        const source = await openSource(new File([new Uint8Array(bytes)], name));
        const column = guessColumn(source.columns, []);
        const idColumn = guessIdColumn(source.columns);
        const plan = { source, column, idColumn, type: guessType(column) };
        const { tallies } = await check(plan, undefined, signal);
        return Array.fromAsync(itemsOf(plan, tallies, undefined, signal), ({ item }) => item);
    } catch (error) {
        return error.message;
    }
}"""


def test_files_as_people_save_them(console, daemon):
    def read(name, content):
        return console.page.evaluate(READ, [name, console.bytes_of(content)])

    console.open(daemon)
    for name, content in ALIKE.items():
        assert read(name, content) == ITEMS, name
    for name, content, message in FAULTS:
        assert message in read(name, content)
    for name, content, texts in TEXTS:
        assert [item["text"] for item in read(name, content)] == texts

    [item] = read("a.jsonl", '{"text": "a", "lang": "en", "metadata": {"lang": "fi", "n": 1}}')
    assert item["metadata"] == {"lang": "en", "metadata": {"lang": "fi"}, "n": 1}

    python = {"text": "NaN \\ud83d \U0001f600 \ud83d", "a": math.nan, "b": [-math.inf, math.inf]}
    [item] = read("a.jsonl", json.dumps(python))
    assert item["text"] == "NaN \\ud83d \U0001f600 \ufffd"
    assert item["metadata"] == {"a": None, "b": [None, None]}


def test_what_is_set_by_hand_holds_in_the_page_and_in_a_shell(console, daemon, tmp_path):
    def stored(name):
        lines = daemon.ask("GET", f"{name}/items").text.splitlines()
        return sorted(json.loads(line)["text"] for line in lines)

    def choose(content, name):
        (tmp_path / name).write_text(content)
        console.drop(name, content)
        expect(console.main.locator("h2", has_text=name)).to_be_visible()

    def load(name, texts, imported):
        console.press("Load")
        expect(console.status).to_have_text(f"Loaded {len(texts)} items.")
        if imported == name:
            daemon.ask("DELETE", name)
        console.run("cistern import", tmp_path)
        assert stored(name) == stored(imported) == texts

    console.open(daemon)
    choose(STRAY, "a.tsv")
    expect(console.alert).to_contain_text("closes on line 5")
    console.field("Quotes").select_option(label="are text")
    load("a", ['"Hello there', 'a nail of 5"', "fox", "hen", "last"], "a")

    choose("name\nold\n\nname\nfox\nhen\n", "b.csv")
    console.press("Take line 4 as the header")
    expect(console.main.locator("tbody tr")).to_have_count(2)
    load("b", ["fox", "hen"], "b-import")

    choose("genre\nfilm|drama\nbook|crime\n", "c.csv")
    console.field("Delimiter").select_option(label="None: one column")
    expect(console.field("Compare")).to_have_value("genre")
    load("c", ["book|crime", "film|drama"], "c-import")

    choose("a, b\nc, d\n", "d.txt")
    load("d", ["a, b", "c, d"], "d-import")

    choose('text\n"fox\nhen"\njay\n', "e.csv")
    load("e", ["fox\nhen", "jay"], "e-import")
    expect(console.main).to_contain_text("Lines 2 to 3 are one row")


def test_what_is_doubtful_is_said_and_long_numbers_keep_their_digits(console, daemon):
    console.open(daemon)
    console.drop("names.csv", "Our customers\n\ncompany\nAcme\n")
    console.press("Take line 3 as the header")
    expect(console.field("Compare")).to_have_value("company")

    console.drop("a.csv", "id,text,key,hours\na,fox,9007199254740993,2\nb,hen,1,n/a\nc,jay,2,3\n")
    expect(console.field("Compare")).to_have_value("text")
    console.press("Load")
    expect(console.main).to_contain_text('"hours" is stored as text, because "n/a"')
    metadata = daemon.ask("GET", "a/items/a").json()["metadata"]
    assert metadata == {"key": 9007199254740993, "hours": "2"}


def test_a_record_that_the_daemon_refuses_is_named_by_its_line_in_the_file(console, daemon):
    console.open(daemon)
    console.drop("a.csv", "id,vector\n\na,1 2\nb,1 2 3\n")
    console.press("Load")
    expect(console.alert).to_contain_text("Line 4: ")
    expect(console.alert).to_contain_text("Stored 1 item before that")
