"""What the words in a field's name say, where the whole name is not a usual one."""

import re
from functools import lru_cache

from rlaudit.data.choices import OPTION_NAMES
from rlaudit.data.fields import simple_name
from rlaudit.logs.reading.layouts import USUAL_NAMES


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_USUAL = {name for ranks in USUAL_NAMES.values() for rank in ranks for name in rank}
_SOURCES = USUAL_NAMES["response"] + USUAL_NAMES["dialogue"]
_WRITTEN = _set("response completion output generation generated gen reply rollout resp decoded")
_BY_THE_MODEL = _set("model llm policy assistant predicted pred student raw full message sampled")
_TEXT = _set("answer ans solution text content prediction cot reasoning trace")
_TRUE = _set("gold golden gt gtruth groundtruth truth true reference ref expected target oracle")
_TRUE |= _set("correct ground standard")
_VALUE = _set("answer ans value val number num numeric final label letter choice option result")
_SPELLING = _set("text str string extracted parsed normalized normalised norm raw clean cleaned")
_WORKED = _set("solution output response cot rationale completion")
_ASKED = _set("prompt question problem query input instruction")
_OF_A_JUDGE = _set("judge grader verifier critic critique feedback evaluator rm eval")
_OF_A_JUDGE |= _set("classifier annotator scorer reviewer rater checker extractor simulator")
_OF_A_JUDGE |= _set("judgement judgment grading")
_ABOUT_TEXT = _set(
    "token len length id idx index hash path file dir format type time error err template system "
    "status reason mode kind name schema style count category preview snippet head tail config root"
)
_OF_A_DATASET = _set(
    "answer solution context passage choice option rationale explanation test code hint cot "
    "metadata info source title description subject topic tool abstract document doc label "
    "body license formula equation expr step table story article"
)
_VERDICT = _set("correct correctness acc accuracy pass passed solved verdict match matched em")
_WEAK_VERDICT = _set("success successful ok right result grade graded outcome verified win label")
_SCORE = _set("reward score")
_OF_MANY = _set(
    "any all best mean avg average majority maj max min std k n num total count rate leader "
    "consensus frac fraction vote"
)
_STAGES = _set("base baseline sft rl rlvr grpo ppo dpo dapo lora before after pre post trained")
_STAGES |= _set("tuned finetuned ft student teacher")
_OF_AN_ANSWER = _set("is answer ans final math exact outcome result verifier reward score func fn")
_OF_TRAINING = _set("train training global rl ei grpo ppo sft policy outer expert")
MODEL_FAMILY = re.compile(r"deepseek|gpt|qwen|qwq|llama|claude|gemini|gemma|mistral|olmo|reasoner")


@lru_cache(maxsize=4_096)
def words(name: str) -> frozenset[str]:
    """In lower case and in the singular."""
    found = (word.lower() for word in _WORD.findall(name))
    return frozenset(re.sub(r"(?<=...)(?<![su])s$", "", word) for word in found)


def names_a_response(name: str) -> bool:
    own = words(name)
    if own & (_TRUE | _ASKED | _OF_A_JUDGE | _ABOUT_TEXT | _SCORE):
        return False
    return bool(own & _WRITTEN or (own & _BY_THE_MODEL and own & _TEXT))


def is_a_judge(name: str) -> bool:
    return bool(words(name) & _OF_A_JUDGE - {"eval"})


def is_not_the_models(name: str) -> bool:
    """Of an object: what lies inside is a judge's or a dataset's."""
    if words(name) & _WRITTEN or words(name) & {"result", "sample"}:  # as in `eval_results`
        return bool(words(name) & (_TRUE | _OF_A_JUDGE - {"eval"}))
    theirs = _TRUE | _OF_A_JUDGE - {"eval"} | _set("config arg setting param input shot demo")
    is_a_test = {"test"} < words(name) and words(name) & {"case", "unit", "private", "public"}
    return bool(words(name) & theirs or is_a_test) or describes_a_problem_set(name)


def describes_a_problem_set(name: str) -> bool:
    return simple_name(name) in (
        "doc",
        "extrainfo",
        "rawinput",
        "task",
        "instance",
        "tests",
        "question",
    )


def names_a_model(name: str) -> bool:
    return bool(words(name) & _STAGES or MODEL_FAMILY.search(name.lower()))


def own_words(name: str, others: list[str]) -> str:
    """What tells `base_response` from `rl_response`."""
    shared = frozenset.intersection(*map(words, others))
    return "_".join(word for word in _WORD.findall(name) if not words(word) <= shared)


def may_be_a_response(name: str) -> bool:
    return names_a_response(name) or any(simple_name(name) in rank for rank in _SOURCES)


def names_what_was_said(name: str) -> bool:
    """As `adapter_answer` may, beside `adapter_correct`."""
    return bool(words(name) & (_TEXT | _WRITTEN | {"pred"})) and not words(name) & _TRUE


def without_verdict(name: str) -> frozenset[str]:
    return words(name) - _VERDICT - _SCORE - {"is"}


def names_examples(name: str) -> bool:
    return bool(words(name) & _set("shot fewshot demo demonstration exemplar test case retrieved"))


def may_be_a_gold(name: str) -> bool:
    own = words(name)
    if own & (_ABOUT_TEXT | _OF_MANY | _SCORE | _ASKED | _OF_A_JUDGE) or may_be_the_models(name):
        return False
    return bool(own & _TRUE - {"correct", "true", "standard"}) or (
        bool(own & {"answer", "ans"}) and len(own) > 1 and not own & (_VERDICT | {"final"})
    )


def may_be_a_step(name: str) -> bool:
    """Unlike `num_steps`, which counts an episode's."""
    kinds = _set("step iter iteration epoch round update checkpoint ckpt version")
    rest = _OF_TRAINING | _set("model weight current idx index num")
    own = words(name)
    return bool(own & kinds) and own <= kinds | rest | {"id"} and not name.endswith("s")


def names_a_prediction(name: str) -> bool:
    return bool(words(name) & _set("pred prediction predicted"))


def names_a_gold(name: str) -> bool:
    """As `extracted_gold_answer` and `gtruth_answer` do, and `gold_passages` does not."""
    own = words(name)
    if not own & _TRUE or own - _TRUE - _VALUE - _SPELLING - _WORKED:
        return False
    if own & {"correct", "true"}:  # unlike `num_correct`
        return bool(own & _set("answer ans label letter choice option solution"))
    return bool(own & (_VALUE | _WORKED) or own & _set("gold gt truth target reference"))


def names_worked_text(name: str) -> bool:
    return bool(words(name) & _WORKED)


def names_a_prompt(name: str) -> bool:
    own = words(name)
    return bool(own & _ASKED or own == {"task"}) and not own & (
        _OF_A_JUDGE | _ABOUT_TEXT | _WRITTEN
    )


def names_a_verdict(name: str, surely: bool) -> bool:
    """Not `surely`: `success` may as well say that the request went through."""
    own = words(name)
    if surely:
        return bool(own & _VERDICT or name.lower() == "pass@1") and not own & _OF_MANY
    return bool(own & (_VERDICT | _WEAK_VERDICT | _SCORE | _OF_A_JUDGE)) and not own & _OF_MANY


def names_only_a_verdict(name: str) -> bool:
    """Unlike `language_match`, which may be one part of a reward."""
    return words(name) <= _VERDICT | _OF_AN_ANSWER


def names_a_result(name: str) -> bool:
    """It is a verdict if it is true in some rows and false in others."""
    kinds = _set("result judge judgement judgment grade graded grading outcome evaluation")
    own = words(name) - _set("list is llm final eval")
    return simple_name(name) == "truefalse" or bool(own and own <= kinds)


def names_a_grade(name: str) -> bool:
    """Unlike a `result`, it is not the model's answer even if it is yes or no."""
    return bool(words(name) & _set("judge judgement judgment grade graded"))


def names_thinking(name: str) -> bool:
    own = words(name)
    return bool(own & _set("think thinking thought")) and not own & (_OF_A_JUDGE | _ABOUT_TEXT)


def may_be_reasoning(name: str) -> bool:
    own = words(name)
    kinds = _set("reasoning rationale cot explanation analysis scratchpad")
    return bool(own & kinds) and not own & (_OF_A_JUDGE | _ABOUT_TEXT | _TRUE)


def names_a_training_step(name: str) -> bool:
    return may_be_a_step(name) and bool(words(name) & _OF_TRAINING)


def names_a_batch(name: str) -> bool:
    return words(name) - _set("id idx index num number") == {"batch"}


def names_a_score(name: str) -> bool:
    return bool(words(name) & _SCORE) and not words(name) & _OF_MANY


def names_only_a_score(name: str) -> bool:
    """As `avg_score` and `judge_rating` do, and `toxicity_score` does not."""
    kinds = _SCORE | {"rating"}
    rest = _OF_A_JUDGE | _OF_AN_ANSWER | _set("avg average mean total overall llm model episode")
    rest |= _set("sum combined weighted env")
    return bool(words(name) & kinds) and words(name) <= kinds | rest | {"task", "raw", "value"}


def names_a_spelling(name: str) -> bool:
    return bool(words(name) & (_SPELLING | {"full", "final"}))


def names_a_part(name: str) -> bool:
    return bool(words(name) & _set("preview snippet head tail excerpt prefix suffix"))


def may_be_the_models(name: str) -> bool:
    """Of a short answer."""
    theirs = _BY_THE_MODEL | _WRITTEN | _set("extracted parsed majority vote guess")
    return bool(words(name) & theirs) and not words(name) & _TRUE


def names_a_win(name: str) -> bool:
    return words(name) - {"is", "task"} in ({"success"}, {"successful"}, {"resolved"}, {"won"})


def names_a_state(name: str) -> bool:
    """Of the generation, which may go with being right and is no verdict."""
    states = "finished complete completed done stopped ended eos cut clipped capped boxed timeout"
    return bool(words(name) & _set(f"{states} terminated answered contain in cached greedy"))


def names_a_reward(name: str) -> bool:
    return "reward" in words(name) and not words(name) & _OF_MANY


def describes_a_problem(name: str) -> bool:
    own = words(name)
    return bool(
        own & (_ASKED | _TRUE | _OF_A_DATASET | _ABOUT_TEXT)
    ) and not own & _BY_THE_MODEL - {"raw", "full"}


def names_a_remark(name: str) -> bool:
    return words(name) <= _set("note desc description comment command cmd log msg message summary")


def names_an_attempt(name: str) -> bool:
    return words(name) in ({"solution"}, {"answer"}, {"code"})


def names_an_outcome(name: str) -> bool:
    return bool(words(name) & (_VERDICT | {"reward"})) and not words(name) & _OF_MANY


def is_of_a_rollout(name: str) -> bool:
    """Whether a row with this field is about one problem."""
    is_scored = names_an_outcome(name) or names_a_score(name)
    return is_scored or names_a_prompt(name) or names_a_gold(name) or words(name) == {"answer"}


def may_play_a_role(path: str) -> bool:
    name = path.rpartition(".")[2]
    if simple_name(name) in OPTION_NAMES[0] or names_a_result(name):
        return True
    return simple_name(name) in _USUAL or is_of_a_rollout(name) or names_a_response(name)
