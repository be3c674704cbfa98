"""The phrases behind the classifier's features."""

import re

PART = re.compile(
    r"\b(?:each|per|every|cases?|first|second|third|next|other|another|additional|extra|remaining"
    r"|left|initial(?:ly)?|original(?:ly)?|new|before|after|without|so far|already|at least|at most"
    r"|half|both|single|subtotal|except|excluding|including|not|no|here|range|between|subproblem)\b"
    r"|\b(?:for|when|with|at) [\\($ ]*[a-z]\w? ?="
)
TOTAL = re.compile(r"\b(?:total|altogether|overall|final|in all)|[一总]共|共有|总数|结果")
HEDGE = re.compile(
    r"\b(?:maybe|perhaps|might|alternatively|possibly|could|expect\w*|sometimes)\b|可能|也许"
)
ASKS_MORE = re.compile(
    r"(?:question|problem) (?:is ask|ask|wants)|are asked"
    r"|(?:we|I) (?:still |also )?(?:(?:need|want) (?:to find|the)|want)"
)
VERIFIES = re.compile(
    r"verify|double-check|check (?:if|my|that|this|again)|make sure|confirm"
    r"|is (?:that|this) (?:correct|right|all)"
    r"|seems? (?:too|a bit|high|low|straightforward|correct|right)|another (?:way|approach|method)"
    r"|验"
)
LOOKS_BACK = re.compile(
    r"(?:arlier|revious(?:ly)?|nitial(?:ly)?|nstead of| not|riginally| before)\b"
    r"[^.\d\0]{0,45}+(?:\0|$)"
)
OPERAND = re.compile(r"(?:[-+*/×÷]|\\times|\\cdot|\\div|\b(?:by|times|plus|minus|from))[ $\\]*$")
OPERATES = re.compile(
    r"(?: [a-z]+)?[ }$]*(?:[-+*/×÷](?!\*)|\\times|\\cdot|\\div|times|plus|minus|divided|multiplied)"
)
CORRECTED = re.compile(r"\b(?:correct(?:ed)?|actually|final|instead|should be)\b|正确")
ABOUT_FORM = re.compile(r"\b(?:expect|round|format|want|express|convert)")
UNEVALUATED = re.compile(r"[\d)}] ?(?:[+*×!]|- |\\times|\\cdot)")
FINDS_IT_ODD = re.compile(
    r"n't (?:seem|make sense|possible|be)|not (?:an integer|possible|a whole|make sense|seem)"
    r"|negative"
    r"|impossible|too (?:high|low|large|small|big)|unrealistic|seems? (?:off|odd|strange|a bit)"
)
A_READING = re.compile(r"\b(?:[Ii]f|[Ss]uppose|Alternatively|interpret\w*|[Mm]aybe)\b")
COUNTERFACTUAL = re.compile(r"[Ii]f (?:it|they|I|we|the \w+) (?:were|was|had|thought|said)\b")
CHECKED_THEN_ON = re.compile(
    r"\n(?:Now|Next|Then)\b(?!,? (?:let me|let's|to) (?:verify|check|double))|\. (?:Now|Next),"
)
SUBJECT = re.compile(
    r"\W*(?:(?:So|Therefore|Thus|Hence|However|But)\W+)?(?:[Tt]he )?(?:correct |final )?(.*?)(?: is"
    r"| are| ?=)"
)
LINKS = re.compile(" is| are| ?=")
ASSIGNS = re.compile(
    r"(?:[\s,$]|\\[(\[]|[Ss]o\b|Therefore|Thus|Hence|we get|\w+:|plugging in"
    r"|and\b)*+(\d*(?![A-Za-z]{3})[A-Za-z|][^=]{0,30}?) ?="
    r"|So,? ([a-z]) is "
)
REJECTS = re.compile(
    r"is (?:incorrect|wrong|flawed)|(?:an|a \w+) error|a mistake|re-?evaluat"
    r"|can(?:'|no)t have a neg"
    r"|not possible|the correct"
)
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
