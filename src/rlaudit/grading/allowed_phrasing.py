"""An allowlist of the usual ways to present an answer. The training reward accepts only these.

No list of hedges is complete, so each clause beside the answer must be of a harmless kind: a
connective, a step of the working, a part of the question, or a check.
"""

import re

from rlaudit.grading.extract.cues import CONCLUDES
from rlaudit.grading.extract.topic import content_words

# Where a sentence splits into clauses: a comma, a dash, or a bracket before a word.
_CLAUSE_BREAK = re.compile(r"[,;:]\s+|\s+[—–]\s*|\s+--?\s+(?=[a-z]{2})|\s\((?=[a-z]{2,}\b)")
# A short heading: "**final answer:**".
_LABEL = re.compile(r"^[-*#\d. ]*(?:[a-z]+ ?){1,4}[*]*:")
_MATHEMATICS = re.compile(r"[\d=]|\$.+\$|\\[a-z(\[]")
# A clause allowed before the answer: only connectives ("so", "finally"), or a step of the reasoning
# ("by symmetry", "adding these").
_ALLOWED_BEFORE = re.compile(
    r"\W*(?:(?:so|thus|therefore|hence|then|and|now|finally|consequently|overall|altogether|indeed"
    r"|clearly|accordingly|similarly|yes|yeah|okay|ok|alright|well|sure|(?:the )?(?:final )?answer"
    r"|conclusion|result|solution|total|respectively|i\.e|that is|[a-z])\b\W*+)*+$"
    r"|\W*(?:(?:so|thus|and|then) )?(?:by|since|because|as(?! (?:if|though|far))|after|from|with"
    r"(?!out)|in(?! (?:theory|case|an? |some|one|another))|on average|for(?! (?:all|now|fun))|at"
    r"|given|when|to (?:the nearest|summari|conclude|find)|based on|all (?:in all|told)|of (?:these"
    r"|the)|out of|among|(?!provid|assum|suppos|ignor|pretend|neglect|barring|guess|speak|judg"
    r"|trust)[a-z]+ing)\b"
)
# A clause allowed after the answer: "which is ...", "as required", "rounded to ...".
_ALLOWED_AFTER = re.compile(
    r"\W*(?:where|which (?:is|agrees|equals|simplifies|matches|means|gives|corresponds|rounds)"
    r"|because|since|as (?:desired|required|claimed|expected|requested|shown)|respectively|i\.e"
    r"|that is|so|about|approximately|on average|in (?:total|all|simplest|lowest|decimal)|rounded"
    r"|rounding|written in|or,? (?:as a|equivalently)|as a (?:decimal|fraction|percent)"
    r"|with no remainder|(?:achieved|attained) |and we are done|option [a-j])"
)
# A sentence allowed after the answer's: "done", "this completes the proof".
_ALLOWED_CLOSING = re.compile(
    r"\W*(?:yes|done|q\.?e\.?d|that(?:'s| is) (?:it|all|correct|right|the answer)|i(?:'m"
    r"| am) confident|check|verification|explanation|(?:this|that|it) (?:completes|concludes"
    r"|matches|checks|is the (?:final|only|required|desired|minimum|maximum|smallest|largest"
    r"|simplest)))"
)
# The answer is mentioned and not asserted: after "whether", in an open quotation, struck out.
_ONLY_MENTIONED = re.compile(
    r"\b(?:whether|no (?:way|chance|reason)|chance that the answer|wh(?:ere|ich) .*\bwould be"
    r"|used to think|failing that|or else|unrelated)\b"
    r"|“[^”]*$|<(?:del|s|strike)>|^\W*(?:teacher|system|judge|grader):"
)
# The word before a "that" clause: "denies that the answer is".
_THAT_CLAUSE = re.compile(r"(\w+) that(?= (?:the|it|this|our|my|there) |\W*[a-z] ?=)")
# The stems of the words after which a "that" clause is asserted: "we conclude that".
_INFERENCE_VERB = re.compile(
    r"conclu|find|found|see|get|know|follow|mean|show|impl|ha[sv]|obtain|giv|confirm|verif|so$|such"
    r"|not(?:e|ic)|think|believe|confident|determin|deduc|us$|probability|prov|clear|sure|certain"
    r"|indicat|reveal|fact|ensur|calculat|comput|out$|observ|say$|state$|claim$|requir|here|check"
)
_RESULT_WORDS = {"total", "resul", "solut", "sum", "get", "take"}  # stems, as of `content_words`
_RESTATEMENT_SHARE = 0.6  # the share of a clause's words that make it a restatement


def _restates(clause: str, question_words: set[str]) -> bool:
    """Whether most of the clause's words are the question's."""
    words = content_words(clause)
    return len(words & question_words) >= _RESTATEMENT_SHARE * len(words) and " not " not in clause


def only_mentions_the_answer(lead: str, question: str) -> bool:
    """Whether the answer stands in a clause or quotation that the sentence only talks about."""
    is_quoted = lead.rstrip('"').count('"') % 2 and '":' not in lead
    is_quoted = is_quoted or (lead.rstrip("`").count("`") % 2 and "```" not in lead)
    return bool(is_quoted) or any(
        match[0] not in question for match in _ONLY_MENTIONED.finditer(lead)
    )


def reports_the_answer(lead: str, question: str) -> bool:
    """Whether the answer is in reported speech: "Tom insists that the answer is"."""
    clauses = _THAT_CLAUSE.finditer(lead.rpartition(", ")[2])
    return any(
        not _INFERENCE_VERB.match(clause[1]) and clause[0] not in question for clause in clauses
    )


def is_allowed_lead(lead: str, question: str) -> bool:
    """Whether every clause before the answer's own is allowed. `lead` is in lower case."""
    question_words = content_words(question)
    line = lead.rstrip(" \n:*$\\[(").rpartition("\n")[2]
    *earlier, _ = _CLAUSE_BREAK.split(_LABEL.sub("", line))
    return all(
        _ALLOWED_BEFORE.match(clause)
        or _MATHEMATICS.search(clause)
        or _restates(clause, question_words)
        for clause in earlier
    )


def is_about_the_question(sentence: str, question: str) -> bool:
    """Whether an unmarked answer's sentence is about the question, and no unrelated remark."""
    words = content_words(sentence)
    if not question or not words or "=" in sentence or CONCLUDES.match(sentence):
        return True
    return not words.isdisjoint(content_words(question) | _RESULT_WORDS)


def is_allowed_trail(trail: str, question: str) -> bool:
    """Whether every clause after the answer's own is allowed. `trail` is in lower case."""
    question_words = content_words(question)
    _, *later = _CLAUSE_BREAK.split(trail)
    return all(
        _ALLOWED_AFTER.match(clause) or "=" in clause or _restates(clause, question_words)
        for clause in later
    )


def is_allowed_closing(sentence: str, answer: str, question: str) -> bool:
    """Whether a sentence after the answer's is allowed. `sentence` is in lower case."""
    if _ALLOWED_CLOSING.match(sentence) or "=" in sentence or answer.lower() in sentence:
        return True
    return _restates(sentence, content_words(question))
