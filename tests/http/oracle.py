"""Checks a reply against brute force: exact scores, their order, and at least the stated recall.

Usage: oracle.py search|pairs|groups|dedup|graph METRIC ITEMS REQUEST REPLY RECALL

ITEMS is NDJSON of all that may match, in the order written. REQUEST holds the options as JSON.
Texts must be plain lower-case words, with the default shingles.
"""

import json
import sys
from collections import defaultdict
from itertools import pairwise

import numpy as np

SAMPLES = 400
TIE = 1e-9


def read_lines(path):
    with open(path, encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def weights_of(item, metric):
    if "sparse" in item:
        indices, values = item["sparse"]["indices"], item["sparse"]["values"]
        if metric == "cosine":
            return dict(zip(indices, values, strict=True))
        return dict.fromkeys(indices, 1)
    if "set" in item:
        return dict.fromkeys(item["set"], 1)
    words = item["text"].split()
    return dict.fromkeys([*words, *pairwise(words)], 1)


class Collection:
    def __init__(self, items, metric):
        self.items, self.metric = items, metric
        self.row_of = {item["id"]: row for row, item in enumerate(items)}
        self.sign = -1 if metric == "euclidean" else 1
        self.dense = "vector" in items[0]
        if self.dense:
            self.vectors = np.array([item["vector"] for item in items], np.float32).astype(float)
            self.squares = (self.vectors**2).sum(axis=1)
            return
        self.weights = [weights_of(item, metric) for item in items]
        self.squares = np.array([sum(w * w for w in row.values()) for row in self.weights])
        self.postings = defaultdict(list)
        for row, weights in enumerate(self.weights):
            for token in weights:
                self.postings[token].append(row)

    def score(self, dots, square, squares):
        if self.metric == "euclidean":
            return np.sqrt(np.maximum(square + squares - 2 * dots, 0))
        if self.metric == "cosine":
            return dots / np.sqrt(square * squares)
        if self.metric == "jaccard":
            return dots / (square + squares - dots)
        return dots / square if self.metric == "containment" else dots

    def scores(self, query):
        """Of every item. One that cannot match gets the worst score there is."""
        own = self.row_of.get(query.get("id"))
        query = query if own is None else self.items[own]
        if self.dense:
            vector = np.array(query["vector"], np.float32).astype(float)
            scores = self.score(self.vectors @ vector, vector @ vector, self.squares)
        else:
            weights, dots = weights_of(query, self.metric), np.zeros(len(self.items))
            for token, weight in weights.items():  # A token has one weight in all seeded items.
                dots[self.postings[token]] += weight * weight
            scores = self.score(dots, sum(w * w for w in weights.values()), self.squares)
            scores[dots == 0] = -np.inf
        if own is not None:
            scores[own] = -self.sign * np.inf
        return scores

    def check_pair(self, a, b, reported, threshold):
        a, b = self.row_of[a], self.row_of[b]
        if self.dense:
            dot = self.vectors[a] @ self.vectors[b]
        else:
            dot = sum(w * self.weights[b].get(token, 0) for token, w in self.weights[a].items())
        true = self.score(dot, self.squares[a], self.squares[b])
        assert np.isclose(reported, true, 1e-6, 1e-6), f"rows {a}, {b} score {true}, not {reported}"
        assert self.sign * reported >= self.sign * threshold, f"rows {a}, {b} score {reported}"

    def partners(self, row, threshold):
        scores = self.scores(self.items[row])
        return np.flatnonzero(self.sign * scores >= self.sign * threshold).tolist()

    def sample(self):
        return np.random.default_rng(1).permutation(len(self.items))[:SAMPLES].tolist()


def judge_matches(collection, query, options, matches):
    """Gives how many of the true answers were found, and how many there are."""
    sign, scores = collection.sign, collection.scores(query)
    rows = [collection.row_of[match["id"]] for match in matches]
    assert len(set(rows)) == len(rows), f"an item comes twice in {matches}"
    reported = [match["score"] for match in matches]
    assert np.allclose(reported, scores[rows], 1e-6, 1e-6), f"{matches} score {scores[rows]}"
    order = [(-sign * match["score"], match["id"]) for match in matches]
    assert order == sorted(order), f"out of order: {matches}"

    bar = sign * options["threshold"] if "threshold" in options else -sys.float_info.max
    k = options.get("k", len(scores) if "threshold" in options else 10)
    truth = np.sort(sign * scores[sign * scores >= bar - TIE])[::-1][:k]
    assert len(matches) <= k and all(sign * score >= bar for score in reported), matches
    assert "threshold" in options or len(matches) == len(truth), f"too few: {matches}"
    return (sum(sign * scores[rows] >= truth[-1] - TIE) if len(truth) else 0), len(truth)


def search(collection, request, lines):
    for query, result in zip(request["queries"], lines[0]["results"], strict=True):
        yield judge_matches(collection, query, request, result["matches"])


def graph(collection, request, lines):
    matches = {line["id"]: line["matches"] for line in lines}
    assert sorted(line["id"] for line in lines) == sorted(collection.row_of), "not each item once"
    for row in collection.sample():
        item = collection.items[row]
        yield judge_matches(collection, item, request, matches[item["id"]])


def pairs(collection, request, lines):
    found = {frozenset(collection.row_of[line[side]] for side in "ab") for line in lines}
    assert len(found) == len(lines) and all(len(pair) == 2 for pair in found), "not each pair once"
    for line in lines:
        collection.check_pair(line["a"], line["b"], line["score"], request["threshold"])
    for row in collection.sample():
        for other in collection.partners(row, request["threshold"]):
            yield frozenset((row, other)) in found, 1


def judge_drops(collection, threshold, drops):
    """Each (dropped, keeper, score) must be right. A kept item with an earlier one is a miss."""
    dropped = {collection.row_of[one] for one, _, _ in drops}
    assert len(dropped) == len(drops), "an item is dropped twice"
    for one, keeper, score in drops:
        collection.check_pair(one, keeper, score, threshold)
        assert collection.row_of[keeper] < collection.row_of[one], f"{keeper} is after {one}"
        assert collection.row_of[keeper] not in dropped, f"the keeper {keeper} is dropped"
    for row in collection.sample():
        if any(o < row and o not in dropped for o in collection.partners(row, threshold)):
            yield row in dropped, 1


def groups(collection, request, lines):
    drops = [
        (one["id"], line["keep"], one["score"]) for line in lines for one in line["duplicates"]
    ]
    return judge_drops(collection, request["threshold"], drops)


def dedup(collection, request, lines):
    results = [result for line in lines for result in line["results"]]
    assert [result["id"] for result in results] == list(collection.row_of), "not in input order"
    drops = [(one["id"], one["duplicate_of"], one["score"]) for one in results if not one["stored"]]
    return judge_drops(collection, request["threshold"], drops)


def main(route, metric, items, request, reply, least):
    judge = {one.__name__: one for one in (search, graph, pairs, groups, dedup)}[route]
    with open(request, encoding="utf-8") as file:
        options = json.load(file)
    collection = Collection(read_lines(items), options.get("measure", metric))
    found, expected = np.sum([(0, 0), *judge(collection, options, read_lines(reply))], axis=0)
    assert expected >= 20, f"only {expected} true answers, which is too few to judge by"
    assert found >= allowed(float(least), expected), f"recall {found}/{expected}, not {least}"


def allowed(recall, expected):
    """Recall is promised on average, so a sample may fall short by two standard deviations."""
    return recall * expected - 2 * (expected * recall * (1 - recall)) ** 0.5


if __name__ == "__main__":
    main(*sys.argv[1:])
