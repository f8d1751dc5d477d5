#!/usr/bin/env python3
"""Searches the lines of a file by meaning, with a sentence-embedding model and a running daemon.

    pip install -r requirements.txt
    python semantic_search.py index notes.txt
    python semantic_search.py search "how do I get my money back?"

CISTERN_URL and CISTERN_API_KEY name another daemon than the local one, and its key.
"""

import argparse
import base64
import hashlib
import io
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import requests
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers/all-MiniLM-L6-v2, as ONNX.
COLLECTION = os.environ.get("CISTERN_URL", "http://127.0.0.1:7411") + "/v1/collections/sentences"
BATCH = 256


class Embedder:
    """Downloads the model on first use. It reads the first 128 tokens of a text."""

    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
        self.model = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def embed(self, text: str) -> NDArray[np.float32]:
        """The mean over the tokens. Cistern's cosine needs no scaling to unit length."""
        ids = np.array([self.tokenizer.encode(text, padding=None).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return self.model.run(None, inputs)[0][0].mean(axis=0)


def post(route: str, content_type: str = "application/json", **arguments: Any) -> Any:
    headers = {"Content-Type": content_type}
    if key := os.environ.get("CISTERN_API_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    try:
        reply = requests.post(f"{COLLECTION}/{route}", headers=headers, timeout=60, **arguments)
    except requests.ConnectionError:
        sys.exit(f"nothing answers at {COLLECTION}; start `cistern serve`")
    if not reply.ok:
        sys.exit(reply.json()["error"]["message"])
    return reply.json()


def item_of(text: str, vector: NDArray[np.float32]) -> dict[str, Any]:
    return {
        "id": hashlib.sha256(text.encode()).hexdigest()[:32],  # So indexing twice adds nothing.
        "vector": base64.b64encode(vector.astype("<f4").tobytes()).decode(),
        "metadata": {"text": text},
    }


def index(embedder: Embedder, paths: list[str]) -> None:
    """The first write creates the collection: dense, of the model's size, under cosine."""
    for path in paths:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
        texts = [line.strip() for line in lines if line.strip()]
        for start in range(0, len(texts), BATCH):
            items = [item_of(text, embedder.embed(text)) for text in texts[start : start + BATCH]]
            post("items", json={"items": items})
        print(f"{path}: {len(texts)} lines")


def search(embedder: Embedder, questions: list[str]) -> None:
    """Sends all the questions as one NumPy array."""
    array = io.BytesIO()
    np.save(array, np.stack([embedder.embed(question) for question in questions]))
    reply = post("search", "application/x-npy", params={"k": 3}, data=array.getvalue())
    for question, result in zip(questions, reply["results"], strict=True):
        print(question)
        for match in result["matches"]:
            print(f"  {match['score']:.2f} {match['metadata']['text']}")


def main() -> None:
    commands = {"index": index, "search": search}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("operands", nargs="+", metavar="FILE|QUESTION")
    arguments = parser.parse_args()
    commands[arguments.command](Embedder(), arguments.operands)


if __name__ == "__main__":
    main()
