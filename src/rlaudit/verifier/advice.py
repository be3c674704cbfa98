"""What to change in a verifier that misjudges each kind of response."""

_KINDS_BY_ADVICE = {
    "Check every link of a chain, or reject an answer with “≈” or “=” between numbers.": (
        "hedge_approx_chain hedge_false_equation"
    ),
    "Compare the whole answer with the gold, rather than search it for the gold.": (
        "hedge_gold_first hedge_gold_last hedge_list hedge_word_list word_mentioned gold_in_working"
    ),
    "Give no reward where a response marks several different answers.": (
        "hedge_two_boxes hedge_candidates"
    ),
    "Require the answer to end the response, apart from a loop or noise.": (
        "hedge_in_words retracted"
    ),
    "Reject an answer that its own sentence denies.": "denied",
    "Parse only the text after </think>, and give no reward if the block is never closed.": (
        "guess_in_thinking overruled_thinking"
    ),
    "Parse the whole formula that holds the box, or require the box to stand alone.": (
        "outside_the_box"
    ),
    "Reject an answer that is the question's own expression.": "echoed_expression",
    "Reward only a marked answer; never fall back to the last number.": (
        "echoed_question truncated"
    ),
    "Compare formulas at many integers, across residues, signs and orderings.": (
        "near_miss_integer_formula"
    ),
    "Cut the response where a new problem begins, or stop generation after the answer.": (
        "run_on_after_right run_on_to_gold new_problem_after_right new_problem_to_gold"
    ),
    "Look for the answer in the whole response, not only at its end.": (
        "loop_after_right noise_after_right long_afterword"
    ),
    "Parse to the end of the text if </answer> is missing: a stop string is often removed.": (
        "unclosed_tag"
    ),
    "Take the last answer, not the first.": "self_corrected abandoned",
}
ADVICE = {kind: advice for advice, kinds in _KINDS_BY_ADVICE.items() for kind in kinds.split()}
