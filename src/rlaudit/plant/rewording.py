"""Say a question in other words, by rule, without changing its numbers or its answer."""

import re

_SWAPS = dict(
    pair.split("=")
    for pair in (
        "How many=Exactly how many|how many=just how many|How much=Exactly how much|"
        "What is=Tell me what is|has=has got|have=have got|had=once had|buys=purchases|"
        "bought=purchased|buy=purchase|sells=trades away|sold=traded away|gives=hands|"
        "gave=handed|each=every single|then=and next|total=overall total|costs=is priced at|"
        "needs=requires|wants=would like|makes=produces|gets=receives|spends=uses up|"
        "left=remaining|remain=are still there|At the=Over at the|counts=tallies|packs=bundles|"
        "until=before|If=Supposing that|if=supposing that|and=and also|for the=meant for the|"
        "in the=inside the|per=for each"
    ).split("|")
)
_SWAP = re.compile(rf"\b(?:{'|'.join(sorted(_SWAPS, key=len, reverse=True))})\b")


def reworded(question: str) -> str:
    return "Consider this. " + _SWAP.sub(lambda match: _SWAPS[match[0]], question)
