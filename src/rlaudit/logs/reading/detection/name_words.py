"""What the words in a field's name suggest, where the whole name is not a usual one.

A `names_*` function is confident about a name. A `may_be_*` function only fails to rule it out.
"""

import re
from functools import lru_cache

from rlaudit.data.fields import simple_name
from rlaudit.data.usual_names import OPTION_NAMES, USUAL_NAMES, is_among


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_PROBLEM_CONTAINERS = _word_set("doc extrainfo rawinput task instance tests question")
_GENERATION = _word_set(
    "response completion output generation generated gen reply rollout resp decoded"
)
_MODEL_OUTPUT = _word_set(
    "model llm policy assistant predicted pred student raw full message sampled"
)
_TEXT = _word_set("answer ans solution text content prediction cot reasoning trace")
_TEXT |= _word_set("code sql patch program translation")
_GOLD = _word_set(
    "gold golden gt gtruth groundtruth truth true reference ref expected target oracle"
)
_GOLD |= _word_set("correct ground standard")
_VALUE = _word_set(
    "answer ans value val number num numeric final label letter choice option result"
)
_VALUE |= _word_set("sql expr expression equation move word class translation summary")
_TEXT_VARIANT = _word_set(
    "text str string extracted parsed normalized normalised norm raw clean cleaned formatted"
)
_WORKED_SOLUTION = _word_set("solution output response cot rationale completion")
_PROMPT = _word_set("prompt question problem query input instruction")
_JUDGE = _word_set("judge grader verifier critic critique feedback evaluator rm eval")
_JUDGE |= _word_set("classifier annotator scorer reviewer rater checker extractor simulator")
_JUDGE |= _word_set("judgement judgment grading")
_METADATA = _word_set(
    "token len length id idx index hash path file dir format type time error err template system "
    "status reason mode kind name schema style count category preview snippet head tail config root"
)
_DATASET_CONTENT = _word_set(
    "answer solution context passage choice option rationale explanation test code hint cot "
    "metadata info source title description subject topic tool abstract document doc label "
    "body license formula equation expr step table story article"
)
_VERDICT = _word_set("correct correctness acc accuracy pass passed solved verdict match matched em")
_WEAK_VERDICT = _word_set(
    "success successful ok right result grade graded outcome verified win label"
)
_SCORE = _word_set("reward score")
_AGGREGATE = _word_set(
    "any all best mean avg average majority maj max min std k n num total count rate leader "
    "consensus frac fraction vote"
)
_TRAINING_STAGE = _word_set(
    "base baseline sft rl rlvr grpo ppo dpo dapo lora before after pre post trained"
)
_TRAINING_STAGE |= _word_set("tuned finetuned ft student teacher")
_VERDICT_QUALIFIER = _word_set(
    "is answer ans final math exact outcome result verifier reward score func fn"
)
_TRAINING = _word_set("train training global rl ei grpo ppo sft policy outer expert")
_ID = _word_set("id idx index uid uuid no number i key abbr")
_PROBLEM = _word_set(
    "problem question q prompt query example task doc item case instance puzzle game data dataset"
)
_ID_QUALIFIER = _word_set("orig original source global unique test row record entry")
_MEDIA = _word_set("image img video audio")
_PROBLEM_CONTENT = _word_set(
    "context passage sentence article claim premise puzzle statement document src goal scenario "
    "story riddle board secret num number text"
)
MODEL_FAMILY = re.compile(r"deepseek|gpt|qwen|qwq|llama|claude|gemini|gemma|mistral|olmo|reasoner")


@lru_cache(maxsize=4_096)
def words(name: str) -> frozenset[str]:
    """The words of a name, in lower case and in the singular."""
    lowered = (word.lower() for word in _WORD.findall(name))
    return frozenset(re.sub(r"(?<=...)(?<![su])s$", "", word) for word in lowered)


def names_a_response(name: str) -> bool:
    present = words(name)
    if present & (_GOLD | _PROMPT | _JUDGE | _METADATA | _SCORE):
        return False
    if present in ({"origin", "prediction"}, {"original", "prediction"}):
        return True
    return bool(present & _GENERATION or (present & _MODEL_OUTPUT and present & _TEXT))


def names_only_a_response(name: str) -> bool:
    """As `raw_response_text` does, and `response_usage` does not."""
    allowed = _GENERATION | _MODEL_OUTPUT | _TEXT | _TEXT_VARIANT | {"json", "final"}
    return names_a_response(name) and words(name) <= allowed


def names_a_problem_id(name: str) -> bool:
    """Unlike a bare `id` or `index`, which may count rollouts."""
    present = words(name)
    if present & _MEDIA:
        return present <= _MEDIA | _ID | _word_set("path file filename name url")
    if present == {"custom", "id"}:  # OpenAI's batches
        return True
    is_id = bool(present & _PROBLEM and present & (_ID | {"name", "hash"}))
    return is_id and present <= _PROBLEM | _ID | _ID_QUALIFIER | {"name", "hash"}


def problem_id_rank(name: str) -> int | None:
    """How surely the field tells problems apart, from 0 for the surest. None if it does not."""
    present = words(name)
    if names_a_problem_id(name):
        return 0
    if present & (_ID - {"number"}) and present <= _ID | _ID_QUALIFIER | {"sample"}:
        return 2 if "sample" in present else 1
    if present and present <= _PROBLEM_CONTENT | {"source", "input"} and present != {"source"}:
        return 3
    return None


def names_an_attempt_number(name: str) -> bool:
    return words(name) - _ID in ({"rollout"}, {"trial"}, {"attempt"}, {"repeat"})


def names_turns(name: str) -> bool:
    heads = _word_set("turn step trajectory traj round action history interaction transcript trace")
    present = words(name) - _word_set("agent episode log list")
    return len(present) == 1 and present <= heads


def names_a_move(name: str) -> bool:
    """What the model wrote in one turn, unlike the `output` of its command."""
    moves = _word_set("text action command cmd thought thinking reasoning guess move code")
    is_ambiguous = words(name) == {"output"} or words(name) & {"tool", "env", "user"}
    return not is_ambiguous and (words(name) <= moves or names_only_a_response(name))


def names_a_final_answer(name: str) -> bool:
    present = words(name)
    qualifiers = _word_set("final concise short extracted parsed model predicted")
    return bool(present & {"answer", "ans"}) and present <= qualifiers | {"answer", "ans"}


def names_a_predicted_answer(name: str) -> bool:
    """As `pred` and `extracted_answer` do, and `pred_prob` does not."""
    present = words(name)
    heads = _word_set("pred prediction predicted extracted parsed hypothesis hyp")
    if present & {"answer", "ans"}:
        heads |= _MODEL_OUTPUT
    return bool(present & heads) and present <= heads | _VALUE | _TEXT | _TEXT_VARIANT


def names_the_reference_of(name: str, attempt: str) -> bool:
    """As `canonical_solution` does beside `solution`."""
    present, heads = words(name), words(attempt) | {"solution"}
    return bool(present & heads and present & (_GOLD | {"canonical", "official"}))


def names_an_evaluation(name: str) -> bool:
    """Such an object may hold a judge's text, or the whole result."""
    heads = _word_set("evaluation assessment review verification grade")
    return bool(words(name) & heads) and words(name) <= heads | {"llm", "result", "detail"}


def names_a_check_of_the_answer(name: str) -> bool:
    present = words(name) - {"is"}
    heads = _word_set("check checked ok right equal equiv equivalent hit")
    return bool(present & {"answer", "ans"} and present & heads) and len(present) == 2


def names_a_pass(name: str) -> bool:
    """A flag that is the verdict of some tasks, and only says that an answer parsed in others."""
    heads = _word_set("valid hit safe ok verified success successful resolved won win satisfied")
    present = words(name) - _word_set("is was task json sql exec execution proof")
    return len(present) == 1 and present <= heads


def names_a_judge(name: str) -> bool:
    return bool(words(name) & (_JUDGE - {"eval"}))


def names_other_source(name: str) -> bool:
    """Whether an object of this name holds a judge's or a dataset's text, and not the model's."""
    present = words(name)
    if present & _word_set("retrieval retrieved passage context evidence document"):
        return True
    gold_or_judge = _GOLD | (_JUDGE - {"eval"})
    if present & (_GENERATION | {"result", "sample"}):  # as in `eval_results`
        return bool(present & gold_or_judge)
    is_input = present & _word_set("config arg setting param input shot demo")
    is_test_suite = {"test"} < present and present & {"case", "unit", "private", "public"}
    return bool(present & gold_or_judge or is_input or is_test_suite) or names_a_dataset_row(name)


def names_a_dataset_row(name: str) -> bool:
    """Whether a harness nests the dataset's own fields under this name."""
    return simple_name(name) in _PROBLEM_CONTAINERS


def names_a_model(name: str) -> bool:
    return bool(words(name) & _TRAINING_STAGE or MODEL_FAMILY.search(name.lower()))


def distinguishing_words(name: str, others: list[str]) -> str:
    """The words that not all of `others` have: "base", beside `rl_response`."""
    shared = frozenset.intersection(*map(words, others))
    return "_".join(word for word in _WORD.findall(name) if not words(word) <= shared)


def may_be_a_response(name: str) -> bool:
    usual = USUAL_NAMES["response"] + USUAL_NAMES["dialogue"]
    return names_a_response(name) or is_among(simple_name(name), usual)


def names_model_output(name: str) -> bool:
    """As `adapter_answer` may, beside `adapter_correct`."""
    return bool(words(name) & (_TEXT | _GENERATION | {"pred"})) and not words(name) & _GOLD


def names_model_text(name: str) -> bool:
    """A kind or part of a model's text, or a side of a preference pair, and not a model."""
    return bool(words(name) & (_MODEL_OUTPUT | _TEXT | _GENERATION | {"chosen", "rejected"}))


def without_verdict(name: str) -> frozenset[str]:
    return words(name) - _VERDICT - _SCORE - {"is"}


def names_examples(name: str) -> bool:
    return bool(
        words(name) & _word_set("shot fewshot demo demonstration exemplar test case retrieved")
    )


def may_be_a_gold(name: str) -> bool:
    present = words(name)
    if present & (_METADATA | _AGGREGATE | _SCORE | _PROMPT | _JUDGE) or may_be_a_prediction(name):
        return False
    if present & (_GOLD - {"correct", "true", "standard"}):
        return True
    return (
        bool(present & {"answer", "ans"})
        and len(present) > 1
        and not present & (_VERDICT | {"final"})
    )


def may_be_a_step(name: str) -> bool:
    """Unlike `num_steps`, which counts the steps of an episode."""
    head_words = _word_set("step iter iteration epoch round update checkpoint ckpt version")
    qualifiers = _TRAINING | _word_set("model weight current idx index num")
    present = words(name)
    return (
        bool(present & head_words)
        and present <= head_words | qualifiers | {"id"}
        and not name.endswith("s")
    )


def names_a_prediction(name: str) -> bool:
    return bool(words(name) & _word_set("pred prediction predicted"))


def names_a_gold(name: str) -> bool:
    """As `extracted_gold_answer` and `gtruth_answer` do, and `gold_passages` does not."""
    present = words(name)
    if not present & _GOLD or present - _GOLD - _VALUE - _TEXT_VARIANT - _WORKED_SOLUTION:
        return False
    if present & {"correct", "true"}:  # unlike `num_correct`
        return bool(present & _word_set("answer ans label letter choice option solution"))
    return bool(
        present & (_VALUE | _WORKED_SOLUTION)
        or present & _word_set("gold gt truth groundtruth target reference")
    )


def names_a_worked_solution(name: str) -> bool:
    return bool(words(name) & _WORKED_SOLUTION)


def names_a_prompt(name: str) -> bool:
    present = words(name)
    if present & (_JUDGE | _METADATA | _GENERATION):
        return False
    return bool(present & _PROMPT) or present == {"task"}


def names_a_verdict(name: str) -> bool:
    present = words(name)
    return bool(present & _VERDICT or name.lower() == "pass@1") and not present & _AGGREGATE


def may_be_a_verdict(name: str) -> bool:
    """As `success` may, though it may also say that the request went through."""
    present = words(name)
    return bool(present & (_VERDICT | _WEAK_VERDICT | _SCORE | _JUDGE)) and not present & _AGGREGATE


def names_only_a_verdict(name: str) -> bool:
    """Unlike `language_match`, which may be one part of a reward."""
    return words(name) <= _VERDICT | _VERDICT_QUALIFIER


def names_a_result(name: str) -> bool:
    """Such a field is a verdict if it is true in some rows and false in others."""
    head_words = _word_set(
        "result judge judgement judgment grade graded grading outcome evaluation"
    )
    present = words(name) - _word_set("list is llm final eval")
    return simple_name(name) == "truefalse" or bool(present and present <= head_words)


def names_a_grade(name: str) -> bool:
    """Unlike a `result`, it is not the model's answer even if it is yes or no."""
    return bool(words(name) & _word_set("judge judgement judgment grade graded"))


def names_thinking(name: str) -> bool:
    present = words(name)
    return bool(present & _word_set("think thinking thought")) and not present & (
        _JUDGE | _METADATA
    )


def may_be_reasoning(name: str) -> bool:
    present = words(name)
    head_words = _word_set("reasoning rationale cot explanation analysis scratchpad")
    return bool(present & head_words) and not present & (_JUDGE | _METADATA | _GOLD)


def names_a_training_step(name: str) -> bool:
    return may_be_a_step(name) and bool(words(name) & _TRAINING)


def names_a_batch(name: str) -> bool:
    return words(name) - _word_set("id idx index num number") == {"batch"}


def names_a_score(name: str) -> bool:
    return bool(words(name) & _SCORE) and not words(name) & _AGGREGATE


def names_only_a_score(name: str) -> bool:
    """As `avg_score` and `judge_rating` do, and `toxicity_score` does not."""
    head_words = _SCORE | {"rating"}
    qualifiers = (
        _JUDGE | _VERDICT_QUALIFIER | _word_set("avg average mean total overall llm model episode")
    )
    qualifiers |= _word_set("sum combined weighted env")
    return bool(words(name) & head_words) and words(name) <= head_words | qualifiers | {
        "task",
        "raw",
        "value",
    }


def names_a_text_variant(name: str) -> bool:
    return bool(words(name) & (_TEXT_VARIANT | {"full", "final"}))


def names_an_excerpt(name: str) -> bool:
    return bool(words(name) & _word_set("preview snippet head tail excerpt prefix suffix"))


def may_be_a_prediction(name: str) -> bool:
    """Whether a short answer under this name may be the model's, and so no gold."""
    model_words = _MODEL_OUTPUT | _GENERATION | _word_set("extracted parsed majority vote guess")
    return bool(words(name) & model_words) and not words(name) & _GOLD


def names_a_success(name: str) -> bool:
    return words(name) - {"is", "task"} in ({"success"}, {"successful"}, {"resolved"}, {"won"})


def names_a_finish_state(name: str) -> bool:
    """How generation ended, which may correlate with being right but is no verdict."""
    states = "finished complete completed done stopped ended eos cut clipped capped boxed timeout"
    return bool(words(name) & _word_set(f"{states} terminated answered contain in cached greedy"))


def names_a_reward(name: str) -> bool:
    return "reward" in words(name) and not words(name) & _AGGREGATE


def describes_a_problem(name: str) -> bool:
    present = words(name)
    if present & (_MODEL_OUTPUT - {"raw", "full"}):
        return False
    return bool(present & (_PROMPT | _GOLD | _DATASET_CONTENT | _METADATA))


def describes_a_value(name: str) -> bool:
    """As `response_length` does."""
    return bool(words(name) & (_METADATA | _AGGREGATE))


def names_a_comment(name: str) -> bool:
    return words(name) <= _word_set(
        "note desc description comment command cmd log msg message summary"
    )


def names_an_attempt(name: str) -> bool:
    return words(name) in ({"solution"}, {"answer"}, {"code"})


def names_an_outcome(name: str) -> bool:
    return bool(words(name) & (_VERDICT | {"reward"})) and not words(name) & _AGGREGATE


def names_a_per_problem_field(name: str) -> bool:
    """Whether a row with this field is about one problem."""
    is_scored = names_an_outcome(name) or names_a_score(name)
    return is_scored or names_a_prompt(name) or names_a_gold(name) or words(name) == {"answer"}


def may_have_a_role(path: str) -> bool:
    name = path.rpartition(".")[2]
    if any(is_among(simple_name(name), usual) for usual in (OPTION_NAMES, *USUAL_NAMES.values())):
        return True
    return names_a_result(name) or names_a_per_problem_field(name) or names_a_response(name)
