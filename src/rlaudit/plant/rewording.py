"""Paraphrase a question by rule, without changing its numbers or its answer."""

import re

_SUBSTITUTIONS = dict(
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
_PHRASE = re.compile(rf"\b(?:{'|'.join(sorted(_SUBSTITUTIONS, key=len, reverse=True))})\b")


def reword(question: str) -> str:
    return "Consider this. " + _PHRASE.sub(lambda match: _SUBSTITUTIONS[match[0]], question)
