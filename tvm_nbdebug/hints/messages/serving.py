"""Serving a language model: its weight shards and its attention cache."""

from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.hints.rules import Advice, Evidence, rule


@rule("shard-damaged", "library-load")
def shard_damaged(evidence: Evidence) -> Advice | None:
    """A file of weights does not have the size that its index states."""
    if not evidence.search(r"corrupted parameter shard"):
        return None
    shard = evidence.search(r"loading parameters from ([^\s:]{1,300})")
    return Advice(
        f"{code(shard[1]) if shard else 'A weight shard'} is incomplete",
        "Download the weights again. A shard of about 130 bytes is a Git LFS pointer: run `git lfs install` and "
        "`git lfs pull` in the model's folder.",
        fault="environment",
    )


@rule("weight-missing", "version-skew")
def weight_missing(evidence: Evidence) -> Advice | None:
    """A compiled model asks for a weight that the loaded shards do not hold."""
    if not (match := evidence.search(r"Cannot find parameter in cache: ([\w.]*\w)")):
        return None
    return Advice(
        f"The weights hold no {code(match[1])}",
        "The library and the weights were made for different models, quantizations or versions. Convert the weights "
        "and compile the library from one configuration, with one installation.",
        confidence="medium",
    )


@rule("cache-full", "device-resource-limit")
def cache_full(evidence: Evidence) -> Advice | None:
    """The paged attention cache has no page left for more tokens."""
    if not evidence.search(r"The KV cache is full"):
        return None
    return Advice(
        "The attention cache is full",
        "Its capacity is fixed when it is created, and all live sequences share it. Remove finished sequences, send "
        "fewer or shorter ones at once, or create it with a larger total sequence length.",
    )
