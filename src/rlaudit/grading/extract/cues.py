"""Cue words, in English and Chinese, for conclusions, suppositions, doubts and corrections."""

import re

# Opens a concluding sentence: "So", "Therefore", "In total".
CONCLUDES = re.compile(
    r"[-*#>\s]*(?:(?:okay|ok|yes|yeah|yep|alright|well|and)[, ]+)*"
    r"(?:so|therefore|thus|hence|finally|consequently|overall|altogether|in (?:total|all|summary"
    r"|conclusion)|to (?:summari[sz]e|conclude)|(?:this|that) (?:means|gives|makes|leaves)"
    r"|the (?:correct|final|corrected|actual)|we (?:can )?conclude|conclusion|total)\b"
    r"|[-*#\s]*(?:所以|因此|故|综上|于是|最终|答[:：])",
    re.I,
)
# Makes what follows hypothetical: "if", "suppose", "for example".
SUPPOSES = re.compile(
    r"\b(?:if|suppose|supposing|unless|whether|otherwise|in that case|one might|for example|e\.g"
    r"|for instance|such as|might (?:think|say|expect)|would have been|were to)\b|如果|假设|假如"
    r"|若",
    re.I,
)
# Starts to reconsider: "Wait", "However", "let me check".
DOUBTS = re.compile(
    r"\b(?:[Ww]ait|Hmm+|[Hh]old on|However|But|Actually|Alternatively|Oops|[Dd]ouble-check"
    r"|[Rr]e-?(?:check|consider|calculat|comput|examin|evaluat|think)\w*|[Cc]orrection|mistake"
    r"|not sure|[Ll]et me (?:check|verify|try|think|make sure))\b"
    r"|等等|等一下|不对|但是|不过|然而|重新|再检查|有误|错了"
)
# "I made a mistake", "that is wrong"; but not "no mistake" or "a common mistake".
ADMITS_ERROR = re.compile(
    r"(?<!no )(?<!any )(?<!n't make a )(?<!not make a )(?<!avoid )(?<!common )"
    r"\b(?:mistake|(?:an|the|my|calculation) error|[Cc]orrection|Oops|miscalculat\w+|oversight"
    r"|(?:is|was|'s) (?:incorrect|wrong|flawed|not (?:right|correct))|I apologi[sz]e"
    r"|correct(?:ed)? (?:total|value|result|calculation))\b"
    r"|不对|有误|错了|更正"
)
# "I don't know", "cannot be determined".
GIVES_UP = re.compile(
    r"\b(?:I(?: (?:\w+ly )?(?:can(?:'|no)t(?! (?:see|find) (?:any|a mistake|an error))|do(?:n't"
    r"| not) (?:\w+ly )?know|give up|have no (?:idea|clue))|(?: am|'m| was) (?:unable|stuck)"
    r"| (?:have not|haven't|could not|couldn't) (?:solved?|determined?|found|find))"
    r"|cannot be determined)|我不知道|无法确定"
)
# Reports a check that passed: "matches", "as required".
CONFIRMS = re.compile(
    r"\b(?:match(?:es)?|checks? out|consistent|confirm(?:s|ed)?|satisfie[sd]|as (?:required|given"
    r"|expected|stated)|same as|verif\w+)\b"
)
# Opens the next step of a solution: "Now", "Next", "Step 2".
PROCEEDS = re.compile(
    r"[-*#\s]*(?:Now|Next|Then|Similarly|Finally|Adding|Step|To find|\d+\.|Moving|After|Since"
    r"|(?:So|Therefore|Thus),? (?:to find|now)|接下来|然后|现在)"
)


_MAX_BUTS = 3  # set by hand: a direct solution seldom starts more sentences with "But"


def deliberates(text: str) -> bool:
    """Whether the text is a long chain of thought, in which no interim conclusion is final."""
    return "Wait" in text or "But wait" in text or "Hmm" in text or text.count("But") > _MAX_BUTS
