"""What each trainer and harness logs, as data.

Paths are dotted; "*" is each item of a list; "|" is "else".
"""

from dataclasses import dataclass, field

from rlaudit.data.fields import (
    GOLD_NAMES,
    PROMPT_NAMES,
    QUESTION_NAMES,
    SECTION,
    ranks,
    simple_name,
)

# In the order in which they are looked for.
ROLES = {
    "response": "the model's text: one response, a list of them, or a chat",
    "dialogue": "the prompt and the response as one chat",
    "prompt": "the prompt, as text or a chat",
    "question": "the bare question",
    "gold": "the reference answer",
    "reward": "the total reward",
    "accuracy": "the verifier's own verdict, apart from shaping",
    "advantage": "what ranks the rollouts of a group, if not the reward",
    "step": "the training step",
    "problem": "an identifier of the problem",
    "group": "an identifier of the rollouts that are compared with each other",
    "truncated": "a flag or finish reason that says the length limit was hit",
    "reasoning": "the model's thinking, where it is logged apart from the response",
    "task": "the task, environment or benchmark",
    "model": "the model that wrote the response",
    "split": "whether the row is from training or from evaluation",
    "section": "a part of the log: a run if other parts have the same problems, else a task",
    "rules": "what an answer must obey besides equalling the gold, such as Countdown's numbers",
}


@dataclass(frozen=True)
class Layout:
    name: str
    signature: str  # fields that together identify it
    # A role that is not here, or not in the file, goes by its usual names; "" turns that off.
    roles: dict[str, str] = field(default_factory=dict)
    scores: str | None = None  # a mapping of named scores, one of which is the verifier's
    not_scores: str = ""
    main_score_first: bool = False
    gold_choices: str | None = None  # the gold is a position in this list
    second_gold: str | None = None  # another spelling of the gold, also accepted
    repeated_per: str | None = None  # each response is logged once per value of this field
    numbered_groups: bool = False  # the group is logged as <prompt>_<rollout>_<output>
    likelihoods: str | None = None  # rows that hold a list here were scored, not generated
    multi_turn: bool = False  # its chats hold no worked examples


LAYOUTS = (
    Layout(
        "verl",
        "input output score",
        {"prompt": "input", "reward": "score", "accuracy": "acc", "group": "uid"},
        numbered_groups=True,
    ),
    Layout(
        "TRL",
        "step prompt completion advantage",
        {"prompt": "prompt", "response": "completion", "advantage": "advantage"}
        | {"gold": "solution"},
        scores="",
        not_scores="step advantage gold_parsed answer_parsed",
    ),
    Layout(
        "slime",
        "rollout_id response status",
        {"response": "response", "gold": "label", "step": "rollout_id", "truncated": "status"}
        | {"group": "group_index", "reward": "reward.score", "accuracy": "reward.acc"},
    ),
    Layout(
        "NeMo-RL",
        "content rewards idx",
        # Under dynamic sampling only `filtered_rewards` lines up with the rows.
        {"dialogue": "content", "reward": "filtered_rewards|rewards"}
        | {"response": "", "problem": ""},
    ),
    Layout(
        "prime-rl",
        "task traces",
        {"dialogue": "traces.*.nodes.*.message", "reward": "traces.*.rewards"}
        | {"question": "task.data.question|task.data.problem|task.data.prompt"}
        | {
            "step": "run.work.step",
            "group": "group.id",
            "task": "env.name|env.id",
            "truncated": "traces.*",
        }
        | {"response": "", "prompt": "", "problem": ""},
        scores="traces.*.rewards",
        multi_turn=True,
    ),
    *(
        Layout(
            "verifiers",
            f"prompt completion reward {mark}",
            {"prompt": "prompt", "response": "completion", "problem": "example_id"}
            | {"gold": "answer", "reward": "reward", "group": "example_id"},
            scores="metrics|",
        )
        for mark in ("example_id metrics", "task answer")
    ),
    Layout(
        "lm-eval",
        "doc_id resps target",
        {"response": "resps", "gold": "target", "problem": "doc_id", "reward": ""}
        | {"prompt": "arguments.gen_args_0.arg_0|arguments.0.0", "task": ""},
        scores="",
        not_scores="doc_id",
        main_score_first=True,
        repeated_per="filter",
        likelihoods="resps.0.0",
    ),
    Layout(
        "lighteval",
        "doc model_response metric",
        {"response": "model_response.text", "prompt": "model_response.input|doc.query"}
        | {"question": "doc.query", "gold": "doc.gold_index", "reward": ""}
        | {"reasoning": "model_response.reasonings"},
        scores="metric",
        main_score_first=True,
        gold_choices="doc.choices",
        likelihoods="model_response.argmax_logits_eq_gold",
    ),
    Layout(
        "lighteval",  # its older, flat tables; its `truncated` counts tokens cut from the prompt
        "example full_prompt predictions metrics",
        {"response": "predictions", "prompt": "full_prompt", "question": "example"}
        | {"gold": "gold", "truncated": "", "reward": ""},
        scores="metrics",
        main_score_first=True,
    ),
    Layout(
        "Inspect",
        "epoch input target messages output",
        {"response": "output.choices.0.message|output.completion", "prompt": "input"}
        | {"gold": "target", "truncated": "output.choices.0.stop_reason", "problem": "id"}
        | {"reward": "", "step": ""},
        scores="scores",
        main_score_first=True,
    ),
    Layout(
        "Qwen2.5-Math",
        "gt code pred",
        # The harness strips `gt` of letters that look like units and of a matrix's row breaks.
        {"response": "code", "gold": "gt", "reward": "score"},
        second_gold="answer",
    ),
    Layout(
        "NeMo Gym",
        "responses_create_params response",
        {"prompt": "responses_create_params.input", "response": "response"}
        | {"truncated": "response.status"},
    ),
    Layout(
        "evalscope",
        "index target sample_score",
        {"response": "sample_score.score.prediction", "gold": "target", "reward": ""},
        scores="sample_score.score.value",
        main_score_first=True,
    ),
    Layout(
        "evalscope",  # before 1.0
        "choices answer_id review_id",
        {"response": "choices.*.message", "gold": "choices.*.review.gold"}
        | {"accuracy": "choices.*.review.result", "truncated": "choices.*.finish_reason"},
    ),
    Layout(
        "HELM",
        "instance request result",
        {"response": "result.completions.*.text", "prompt": "request.prompt", "gold": ""}
        | {"question": "instance.input.text", "model": "request.model", "accuracy": ""},
    ),
    Layout(
        "EvalPlus",
        "task_id solution base_status",
        {"response": "solution", "accuracy": "plus_status|base_status", "gold": "", "section": ""},
    ),
    Layout("OpenCompass", "origin_prompt prediction", {"prompt": "origin_prompt"}),
    Layout("ZeroEval", "session_id model_input output", {"prompt": "model_input"}),
)
HOME_MADE = Layout("home-made", "")
TRAINERS = ("verl", "TRL", "slime", "NeMo-RL", "prime-rl")

USUAL_NAMES = {
    "response": ranks(
        "response responses completion completions output outputs generation generations "
        "generatedtext modelresponse modeloutput modelcompletion modelgeneration responsetext "
        "completiontext outputtext fullresponse rawresponse rawoutput llmresponse llmoutput "
        "generatedresponse generatedresponses solutionstr modelsolution generatedsolution "
        "responsestr generatedtexts modelresponses modeloutputs",
        "modelanswer rollout rollouts samples reply assistant 模型回答 模型输出 模型回复",
        "prediction predictions predict generatedanswer",
        "text message content",
    ),
    "dialogue": ranks("messages conversation conversations chat dialogue"),
    "prompt": PROMPT_NAMES,
    "question": QUESTION_NAMES,
    "gold": GOLD_NAMES,
    "reward": ranks("totalreward finalreward", "reward rewards", "score scores"),
    "accuracy": ranks(
        "acc accuracy accuracyreward accreward correctnessreward answerreward verifierscore "
        "verifierreward accuracyscore",
        "correct iscorrect correctness exactmatch em passed accepted 是否正确",
    ),
    "advantage": ranks("advantage advantages"),
    "step": ranks(
        "step globalstep",
        "trainingstep trainstep globalsteps iteration iter",
        "checkpointstep ckptstep evalstep optimizerstep grpostep checkpoint ckpt "
        "stepnum stepnumber trainiter trainingiteration rlstep updatestep",
        "epoch",
    ),
    "problem": ranks("problemid questionid promptid exampleid taskid docid qid uniqueid", "idx"),
    "group": ranks("groupid groupindex"),
    "truncated": ranks(
        "truncated istruncated wastruncated hitmaxtokens",
        "finishreason finishreasons",
        "stopreason",
    ),
    "reasoning": ranks("reasoningcontent thinking thinkingcontent messagethinking"),
    "task": ranks(
        "datasource",
        "task taskname env envname envid environment",
        "dataset datasetname benchmark benchmarkname sourcedataset",
        "subset tasktype",
    ),
    "model": ranks(
        "model modelname modelid",
        "modelpath modelnameorpath modeltag modellabel modelkey policy generator",
    ),
    "split": ranks("split", "phase mode stage", "iseval isval isvalidation validate"),
    "section": ranks(
        simple_name(SECTION), "checkpoint ckpt run runname experiment variant condition arm method"
    ),
    "rules": ranks(
        "nums numbers",
        "testcases tests unittests testlist instructionidlist constraints",
    ),
}
