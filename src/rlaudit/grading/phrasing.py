"""The usual ways to present an answer. A reward pays for these only.

No list of hedges is ever complete, so each clause beside the answer must be of a kind that is known
to be harmless: a connective, a step of the working, a part of the question, or a check.
"""

import re

from rlaudit.grading.extract.cues import CONCLUDES
from rlaudit.grading.extract.topic import content_words

_CLAUSES = re.compile(r"[,;:]\s+|\s+[—–]\s*|\s+--?\s+(?=[a-z]{2})|\s\((?=[a-z]{2,}\b)")
_LABEL = re.compile(r"^[-*#\d. ]*(?:[a-z]+ ?){1,4}[*]*:")
_MATHEMATICS = re.compile(r"[\d=]|\$.+\$|\\[a-z(\[]")
_OPENS_A_STEP = re.compile(
    r"\W*(?:(?:so|thus|therefore|hence|then|and|now|finally|consequently|overall|altogether|indeed"
    r"|clearly|accordingly|similarly|yes|yeah|okay|ok|alright|well|sure|(?:the )?(?:final )?answer"
    r"|conclusion|result|solution|total|respectively|i\.e|that is|[a-z])\b\W*+)*+$"
    r"|\W*(?:(?:so|thus|and|then) )?(?:by|since|because|as(?! (?:if|though|far))|after|from|with"
    r"(?!out)|in(?! (?:theory|case|an? |some|one|another))|on average|for(?! (?:all|now|fun))|at"
    r"|given|when|to (?:the nearest|summari|conclude|find)|based on|all (?:in all|told)|of (?:these"
    r"|the)|out of|among|(?!provid|assum|suppos|ignor|pretend|neglect|barring|guess|speak|judg"
    r"|trust)[a-z]+ing)\b"
)
_OPENS_A_GLOSS = re.compile(
    r"\W*(?:where|which (?:is|agrees|equals|simplifies|matches|means|gives|corresponds|rounds)"
    r"|because|since|as (?:desired|required|claimed|expected|requested|shown)|respectively|i\.e"
    r"|that is|so|about|approximately|on average|in (?:total|all|simplest|lowest|decimal)|rounded"
    r"|rounding|written in|or,? (?:as a|equivalently)|as a (?:decimal|fraction|percent)"
    r"|with no remainder|(?:achieved|attained) |and we are done|option [a-j])"
)
_CLOSES = re.compile(
    r"\W*(?:yes|done|q\.?e\.?d|that(?:'s| is) (?:it|all|correct|right|the answer)|i(?:'m"
    r"| am) confident|check|verification|explanation|(?:this|that|it) (?:completes|concludes"
    r"|matches|checks|is the (?:final|only|required|desired|minimum|maximum|smallest|largest"
    r"|simplest)))"
)
# Hedges need the small words of grammar, and those, unlike nouns, can all be listed.
_EMBEDS = re.compile(
    r"\b(?:whether|no (?:way|chance|reason)|chance that the answer|wh(?:ere|ich) .*\bwould be"
    r"|used to think|failing that|or else|unrelated)\b"
    r"|“[^”]*$|<(?:del|s|strike)>|^\W*(?:teacher|system|judge|grader):"
)
_THAT_CLAUSE = re.compile(r"(\w+) that(?= (?:the|it|this|our|my|there) |\W*[a-z] ?=)")
_INFERS = re.compile(
    r"conclu|find|found|see|get|know|follow|mean|show|impl|ha[sv]|obtain|giv|confirm|verif|so$|such"
    r"|not(?:e|ic)|think|believe|confident|determin|deduc|us$|probability|prov|clear|sure|certain"
    r"|indicat|reveal|fact|ensur|calculat|comput|out$|observ|say$|state$|claim$|requir|here|check"
)
_RESULT_WORDS = {"total", "resul", "solut", "sum", "get", "take"}  # cut as `content_words` cuts
_FROM_THE_QUESTION = 0.6  # the share of a clause's words that make it a restatement


def _restates(clause: str, known: set[str]) -> bool:
    words = content_words(clause)
    return len(words & known) >= _FROM_THE_QUESTION * len(words) and " not " not in clause


def embeds_the_answer(lead: str, question: str) -> bool:
    """Whether the answer stands in a clause or quotation that the sentence only talks about."""
    is_quoted = lead.rstrip('"').count('"') % 2 and '":' not in lead
    is_quoted = is_quoted or (lead.rstrip("`").count("`") % 2 and "```" not in lead)
    return bool(is_quoted) or any(found[0] not in question for found in _EMBEDS.finditer(lead))


def reports_the_answer(lead: str, question: str) -> bool:
    """Whether it stands after a "that" whose verb is not one of inferring."""
    clauses = _THAT_CLAUSE.finditer(lead.rpartition(", ")[2])
    return any(not _INFERS.match(clause[1]) and clause[0] not in question for clause in clauses)


def is_usual_lead(lead: str, question: str) -> bool:
    """Of the answer's sentence up to the answer, in lower case."""
    known = content_words(question)
    line = lead.rstrip(" \n:*$\\[(").rpartition("\n")[2]
    *earlier, _ = _CLAUSES.split(_LABEL.sub("", line))
    return all(
        _OPENS_A_STEP.match(clause) or _MATHEMATICS.search(clause) or _restates(clause, known)
        for clause in earlier
    )


def is_about_the_question(sentence: str, question: str) -> bool:
    """Of an unmarked answer's sentence: a number in a remark on something else is no answer."""
    words = content_words(sentence)
    if not question or not words or "=" in sentence or CONCLUDES.match(sentence):
        return True
    return not words.isdisjoint(content_words(question) | _RESULT_WORDS)


def is_usual_trail(trail: str, question: str) -> bool:
    """Of the rest of the answer's sentence, in lower case."""
    known = content_words(question)
    _, *later = _CLAUSES.split(trail)
    return all(
        _OPENS_A_GLOSS.match(clause) or "=" in clause or _restates(clause, known)
        for clause in later
    )


def is_usual_afterword(sentence: str, answer: str, question: str) -> bool:
    """Of a sentence after the answer's, in lower case."""
    if _CLOSES.match(sentence) or "=" in sentence or answer.lower() in sentence:
        return True
    return _restates(sentence, content_words(question))
