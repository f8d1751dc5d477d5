"""A file as people save it gives the clean file's items, or a message that names the cause."""

import json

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
FAULTS = [
    ("a.csv", CLEAN.encode("cp1252"), "Line 2: this is not UTF-8"),
    ("a.csv", f"{CLEAN}c,red, hen,1\n", "Line 4: there are 4 cells, but the header has 3"),
    ("a.csv", f'{CLEAN}c,"red hen,1\n', "Line 4: a quote opens here and never closes"),
    ("a.csv", f"{CLEAN}a,hen,1\n", 'Line 4: the id "a" is also on line 2'),
    ("a.csv", "text,text\na,b\n", 'Line 1: two columns are named "text"'),
    ("a.csv", "vector\n1 2\n1 x\n", 'Line 3: "x" is not a number'),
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
