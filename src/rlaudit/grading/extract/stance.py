"""A candidate's stance, from the words around it: asserted, hedged, supposed or denied."""

import re

from ahocorasick_rs import AhoCorasick

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract.candidates import Candidate, Stance
from rlaudit.grading.extract.mentions import mentions
from rlaudit.grading.extract.sentences import Span, sentence_end, sentence_start
from rlaudit.grading.extract.topic import content_words

_LEAD, _TRAIL = 200, 240  # characters before and after a candidate that can bear on it
_OR_WINDOW = 30  # holds an "or" and the markup between it and the candidate
_NEGATION_WINDOW = 8  # holds a "not" just before a marker
_LAYOUT = r"(?:[\s$*:{}]|\\[()\[\],; ]|\\q?quad|\\text|\\boxed|</?answer>|#|\"(?:answer\")?)*+"
_NAME = r"(?:[A-Za-z]\w?\s*=\s*)?"
_ADVERBS = r"(?:(?:\w+ly|just|also|well|even|still|quite|equal to|as well|option) )*"

# Words without which none of the patterns on a lead can match. Most leads have none.
_FIND_CUES = AhoCorasick(
    "n't|not |never|neither|nor |thing but|other than|rather than|instead of|except|wrong|incorrect"
    "|mistak|false|tempt|naive|trap|if |suppos|assum|whether|unless|otherwise|in case|provided that"
    "|imagine|pretend|say|said|would|think|claim|thought|might|may|could|perhaps|possibly"
    "|a possible|one possible|other possible|some possible|possible answer|possibilit|guess"
    "|candidate|probably|likely|seem|appear|ample|format|rule|reject|exclud|eliminat|discard|ignore"
    "|is at |be at |lies |is between|be between|er than|less than|more than|is near|be near"
    "|close to|somewhere|doubt|initial answer|previous answer|earlier answer|first answer|\\ne|≠|不"
    "|非|或|如果|假设|可能|也许"
    "|大概|no es|est pas|nicht|não|не".split("|")
).find_matches_as_indexes
# "Let's try", "now test".
_TRIES = re.compile(r"\W*+(?:[a-z']{2,5}+,? ){0,2}(?:try|test)")
# Leads that deny the value: "is not", "rather than", "a tempting answer is".
_DENIES = re.compile(
    rf"(?:(?:\b(?:not|cannot|never|neither|nor)|n't) ?{_ADVERBS}(?:be|equal|get)? ?{_ADVERBS}"
    r"|\b(?:anything but|everything but|other than|rather than|instead of|except(?: for)?"
    r"|rule[ds]? out|rejects?|excludes?|eliminates?|discards?|ignore)"
    r"|(?:\b(?:not|false|wrong)|n't) (?:think|believe|say|true|claim|the case|to say|that)\b[^,;]*"
    r"|\b(?:wrong(?:ly)?|incorrect(?:ly)?|mistaken(?:ly)?|tempting|naive(?:ly)?|trap|mistake)"
    r" (?:\w+ )?(?:answer|result|value|guess|approach|count|is|would|gives?|gets?)\b[^,;]{0,40}"
    r"|\bno es|n'est pas|\bnicht|\bnão é|\bне|\\neq?|≠|不(?:是|等于|可能是|为)"
    rf"|并非){_LAYOUT}{_NAME}$"
)
# Leads that suppose it, or give it as another's: "if it were", "one might say", "my first guess".
_SUPPOSES = re.compile(
    r"(?:^\W*(?:(?:so|and|but|now|even|well),? )?(?:if|suppose|supposing|assume|whether|unless"
    r"|imagine|pretend|try|trying|test|let's (?:say|try|test|suppose|assume|pretend)|如果|假设)"
    r"(?:(?!, |，|\bthen\b).|, for the sake of \w+, )*"
    r"|\b(?:if|whether|unless|suppose) (?:that )?(?:it|the (?:\w+ )?answer) (?:is|was|were)"
    r"|\b(?:one|some|many|people|you|someone|students?|friend|book|key) (?:\w+ )??(?:(?:might|may"
    r"|would|could) (?:\w+ly )?(?:say|think|answer|guess|expect|claim|conclude|assume|argue|write"
    r"|pick)|says?|said|claims?|thought|thinks?)\b[^,;]*"
    r"|\b(?:i|we) (?:\w+ly |first )?thought\b[^,;]*|\btempt\w+ to [^,;]*"
    r"|\b(?:initial|previous|earlier|first|example|sample) (?:answer|guess|attempt)\b[^,;]*"
    r"|\bformat\b[^.]{0,30}(?:like|as|example|e\.g\.?)\W*)$"
)
# Leads that hedge it: "might be", "perhaps", "the answer is at least".
_TENTATIVE = re.compile(
    rf"\b(?P<cue>might|may|could) {_ADVERBS}(?:be|equal)\b{_LAYOUT}{_NAME}(?:[^a-z]{{0,30}})$"
    r"|\b(?P<word>maybe|perhaps|possibly|guess\w*|doubt\w*|candidate|possibility"
    r"|possibilities(?= are|:| include)|(?:one|a|another|some) possible|possible answers?"
    r"|not (?:sure|certain))\b|\banswer (?:\w+ )?(?:is|be|lies) (?:at (?:least|most)|(?:greater"
    r"|less|more) than|between|somewhere|near|close to)|\bis (?:greater|less|larger"
    r"|smaller) than\W*$|可能[是为]|也许|或许|大概"
)
_WERE = re.compile(r"^\W*if [^,]* were\W*$")
_LIKELY = re.compile(r"\b(?:probably|(?<!equally )likely|seems?|appears?)\b")
# A condition, unless working (two equals signs) follows it.
_CONDITIONAL = re.compile(r"\b(?:if|assuming|provided that|unless|in case)\b([^,;=]*+)(?!.*=.*=)")
_COUNTERFACTUAL = re.compile(r"\b(?:answer|were|had|it would)\b|^\W*otherwise")

_WRONG = (
    r"(?:wrong|incorrect|false|impossible|invalid|extraneous|too (?:\w+)|a (?:mistake|trap|lie)"
    r"|not (?:right|correct|it|valid|possible|(?:the|my|our|an?) (?:\w+ )?(?:answer|solution)))"
)
_FAILS = (
    rf"(?:(?:is|was|'s|would be|seems) {_ADVERBS}{_WRONG}|fails|(?:isn't|cannot be|can't be)"
    r" (?:right|correct|it|(?:the|my|our) )|does(?: not|n't) (?:work|fit|satisfy))"
)
# Trails that deny the value: ", which is wrong", "? No", ". Scratch that".
_DENIED_AFTER = re.compile(
    rf"{_LAYOUT}[,(]? ?(?:which |but (?:that|this|it) ?)?{_FAILS}"
    r"|[^.\n]{0,30}?[,;.?!]\W*(?:(?:[Bb]ut|However|Wait|No|Hmm|Actually)\b[^.\n]{0,12}?)?"
    rf"\b(?:[Tt]hat|[Tt]his|[Ii]t|which)(?: answer| value)? ?{_FAILS}"
    r"|[^\w\n]*\?\W*(?:No|Nope)\b|\W*(?:是错|不对|不是答案)"
    r"|\W*(?:Just kidding|(?:Scratch|Ignore|Disregard|Forget) (?:that|this)|I (?:take (?:that|it) "
    r"back|retract|withdraw)|Never ?mind)"
)
# A trail that makes it a question.
_QUESTION_MARK = re.compile(r"(?:[ $*}]|\\[)\]])*+[?？]")
# A trail that makes it conditional: ", if ...".
_ON_CONDITION = re.compile(rf"{_LAYOUT},? ?(?:only )?(?:if|unless|assuming|provided)\b([^.\n]*)")
# Trails that hedge it: "but I'm not sure", "or so".
_HEDGED_AFTER = re.compile(
    r"[^\n]{0,30}?(?:\b(?:not|n't) (?:\w+ )?(?:sure|certain|confident)|\b(?:just|only|a wild) "
    r"(?:a )?guess|\b(?:maybe|perhaps|possibly)\W*(?:[.\n]|$)|\bor (?:not|so|thereabouts"
    r"|something)\b|\bis (?:one|a) (?:possib|candidate|guess|option)|\b(?:might|may"
    r"|could) be wrong)"
)
# Trails that lead to a second value: " or ", ", but it could be ", " if n is odd, and ".
_OFFERS_ANOTHER = re.compile(
    rf"{_LAYOUT}(?: ?[a-z]+\b)?[,.(]?\s*(?:\b[Oo]r|或者?)(?![a-z])(?! (?:more|less|fewer"
    r"|equivalently|about|approximately|roughly|in)\b),? ?(?:(?:maybe|possibly|perhaps|else|it is"
    r"|it's),? )*|[^.\n]{0,60}?(?:[,;.(]|\bbut|\bthough)\s*(?:[^.\n]{0,30}?\b(?:could|might|may) "
    rf"{_ADVERBS}(?:just as well )?be|(?:[Bb]ut |[Oo]r )?(?:[Mm]aybe|[Pp]erhaps|[Pp]ossibly"
    r"|[Oo]therwise|[Aa]lternatively),?(?: it(?: is|'s))?|[Aa]nother (?:\w+ )?(?:answer|option"
    r"|possibility|candidate) (?:is|would be)):? "
    r"|[^.\n]{0,4} (?:if|when) [^.\n]{1,60}?(?:[,;](?: and| or| but)?|\band|\bor"
    r"|\bbut) (?=[^.\n]{1,20}(?:if|otherwise))"
    r"|[^。\n]{0,10}[，,](?:也|或者)可能是"
)
# A lead that ends on "or".
_OFFERED_BEFORE = re.compile(
    rf"(?:\bor|或者?|可能是),? ?(?:(?:maybe|possibly|perhaps),? )?{_LAYOUT}{_NAME}$"
)
# A lead up to its last ", so": a supposition before that does not bear on what is inferred.
_UP_TO_AN_INFERENCE = re.compile(
    r".*[,;] (?:and )?(?=(?:so|thus|therefore|hence|making|for a)\b)", re.S
)
# The "or" corrects or restates the first value: "or rather", "or as a decimal".
_RESTATES = re.compile(r"\b(?:[Nn]o|rather|[Ww]ait|equivalently|simpl\w+|i\.e|in other|decimal)\b")


def lead_of(text: str, candidate: Candidate) -> str:
    """The candidate's sentence up to it, and the line that introduces it if it is set below."""
    start = sentence_start(text, candidate.marker)
    if candidate.format in (AnswerFormat.JSON, AnswerFormat.HASHES) or text.startswith(
        "\nA:", candidate.marker
    ):
        before = text[max(0, candidate.marker - _NEGATION_WINDOW) : candidate.marker]
        is_denied = before.rstrip(' {"').endswith("not")
        start = start if is_denied else max(candidate.marker, sentence_start(text, candidate.start))
    elif candidate.format is AnswerFormat.TAG:
        start = max(candidate.marker + len("answer>"), sentence_start(text, candidate.start))
    elif (closed := text.rfind("think>", start, candidate.marker)) >= 0:
        start = closed + len("think>")
    elif not any(map(str.isalpha, text[start : candidate.marker])) and start:
        above = text[max(0, start - _LEAD) : start].rstrip("\\[$ \n")
        if not above.endswith((".", "!", "?", "。")):
            start = sentence_start(text, max(0, start - _LEAD) + len(above))
    end = candidate.marker if candidate.format is AnswerFormat.BOX else candidate.start
    lead = text[max(start, end - _LEAD) : end].lower()
    inferred = "," in lead and _UP_TO_AN_INFERENCE.match(lead)
    return lead[inferred.end() :] if inferred else lead


def _has_cue(lead: str) -> bool:
    return bool(_FIND_CUES(lead) or _TRIES.match(lead))


def is_plain_lead(lead: str) -> bool:
    """Whether it can neither change a candidate's stance nor offer another value."""
    return not (_has_cue(lead) or " or" in lead[-_OR_WINDOW:] or lead.startswith("or"))


def _is_from_the_question(condition: str, question: str) -> bool:
    words = content_words(condition)
    return bool(question and words) and 2 * len(words & content_words(question)) >= len(words)


def stance_of_lead(lead: str, question: str) -> Stance:
    """The stance that the text before a value gives it. `lead` is in lower case."""
    if not _has_cue(lead):
        return Stance.ASSERTED
    if _DENIES.search(lead):
        return Stance.DENIED
    if _WERE.search(lead):
        return Stance.SUPPOSED
    condition = _CONDITIONAL.search(lead)
    is_given = bool(condition and _is_from_the_question(condition[1], question))
    if (supposed := _SUPPOSES.search(lead)) and question:
        is_given = is_given or _is_from_the_question(supposed[0], question)
    if supposed and not (is_given and "answer" not in lead):
        return Stance.SUPPOSED
    if hedge := _TENTATIVE.search(lead):
        # "Find one possible value" is answered in its own words.
        cue = hedge["cue"] or hedge["word"]
        if not cue or cue.split()[-1] not in question.lower():
            return Stance.TENTATIVE
    if (condition or "otherwise" in lead) and not is_given and _COUNTERFACTUAL.search(lead):
        return Stance.SUPPOSED if "would" in lead or "were" in lead else Stance.TENTATIVE
    likely = _LIKELY.search(lead)
    return Stance.LIKELY if likely and likely[0] not in question else Stance.ASSERTED


def _stance_of_trail(trail: str, question: str) -> Stance:
    if _DENIED_AFTER.match(trail):
        return Stance.DENIED
    if _QUESTION_MARK.match(trail):
        return Stance.SUPPOSED
    condition = _ON_CONDITION.match(trail)
    if _HEDGED_AFTER.match(trail) or (
        condition and question and not _is_from_the_question(condition[1], question)
    ):
        return Stance.TENTATIVE
    return Stance.ASSERTED


def _trail_of(text: str, candidate: Candidate) -> str:
    trail = text[candidate.end : candidate.end + _TRAIL]
    return trail if trail.strip("}$\\)]. \n*") else ""


def stance_of(text: str, candidate: Candidate, question: str) -> Stance:
    stance = stance_of_lead(lead_of(text, candidate), question)
    trail = _trail_of(text, candidate)
    return max(stance, _stance_of_trail(trail, question)) if trail else stance


def _offered_after(text: str, candidate: Candidate) -> Span | None:
    if not _trail_of(text, candidate):
        return None
    if offer := _OFFERS_ANOTHER.match(text, candidate.end, candidate.end + _TRAIL):
        other = next(mentions(text, offer.end(), sentence_end(text, offer.end())), None)
        if other and not text[offer.end() : other.outer_start].strip("*_ "):
            return other.start, other.end
    return None


def _offered_before(text: str, candidate: Candidate) -> Span | None:
    end = candidate.marker if candidate.format is AnswerFormat.BOX else candidate.start
    near = text[max(0, end - _OR_WINDOW) : end]
    if ("or" not in near and near.isascii()) or not (offer := _OFFERED_BEFORE.search(near)):
        return None
    start, end = sentence_start(text, end), end - len(near) + offer.start()
    values = [] if _RESTATES.search(text, start, end) else list(mentions(text, start, end))
    if not values or text[values[-1].outer_end : end].strip(", (*，也"):
        return None
    other = values[-1]
    left = text[other.outer_start : other.start].strip("$\\( =")
    is_solved = "=" in text[other.outer_start : other.end] and left not in offer[0]
    return None if is_solved else (other.start, other.end)  # "2x = 14, or x = [7]"


def with_alternatives(text: str, candidate: Candidate) -> Candidate:
    """Widens a candidate to a value offered beside it: "35 or [40]", "[72], or maybe 36"."""
    if candidate.format is not AnswerFormat.PROSE and (other := _offered_before(text, candidate)):
        answer = f"{text[slice(*other)]} or {candidate.answer}"
        candidate = candidate._replace(start=other[0], answer=answer, last_part=None)
    if other := _offered_after(text, candidate):
        answer = f"{candidate.answer} or {text[slice(*other)]}"
        candidate = candidate._replace(end=other[1], answer=answer, last_part=None)
    return candidate
