"""A config gives its command's CLI, Python keywords and provenance."""

import inspect
import pickle
from importlib import import_module

import attrs
import pytest
from command_line import invoke

import rlaudit
from rlaudit.cli.main import application, config_of
from rlaudit.cli.options import options_of
from rlaudit.core.config import PYTHON_ONLY, marks_of


def parsed(line):
    name, *_ = words = line.split(" ")
    _, given, _ = application(words).parse_args(words, exit_on_error=False, print_error=False)
    return config_of(name).from_call(*given.args, **given.kwargs)


@pytest.mark.parametrize("name", rlaudit.COMMANDS)
def test_every_option_is_documented_and_in_the_help(name):
    fields = attrs.fields(config_of(name))
    typed = {field.name for field in fields if PYTHON_ONLY not in marks_of(field)} - {"options"}
    assert {option.name for option in options_of(config_of(name)) if option.help} == typed
    shown = invoke(name, "--help").stdout.lower().replace("-", "_")
    assert all(option in shown for option in typed)


@pytest.mark.parametrize("name", [n for n, c in rlaudit.COMMANDS.items() if not c.extra])
def test_the_python_call_shows_the_configs_keywords(name):
    function = getattr(rlaudit, name)
    assert {*inspect.signature(function).parameters} == {*attrs.fields_dict(config_of(name))}
    assert pickle.loads(pickle.dumps(function)) is function


def test_importing_a_commands_package_leaves_its_function_in_place():
    import_module("rlaudit.verifier.config")
    assert inspect.isfunction(rlaudit.verifier)


def test_options_may_stand_among_the_paths_and_the_last_value_wins():
    config = parsed("logs --seed 1 a --dataset x,y b --dataset=none --seed 2 c --accept-above -0.5")
    assert (config.paths, config.dataset) == (["a", "b", "c"], ["x,y", "none"])
    assert (config.seed, config.accept_above) == (2, -0.5)


@pytest.mark.parametrize("text", ["none", "-x", "[1]", '{"a":1}', "@file", "", "1,2"])
def test_text_is_taken_as_typed(text):
    config = parsed(f"model m --bench {text} --system {text}")
    assert (config.bench, config.system) == ([text], text)


def test_thinking_can_be_on_off_or_left_to_the_template():
    lines = (f"model m --bench b{switch}" for switch in (" --thinking", " --no-thinking", ""))
    assert [parsed(line).thinking for line in lines] == [True, False, None]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("logs", "PATHS"),
        ("overlap corpus", "--bench"),
        ("logs a --seed 1.5", "--seed"),
        ("logs a --wat", "--wat"),
        ("overlap a --bench b --workers 0", "--workers must be at least 1"),
        ("lgos", "lgos"),
    ],
)
def test_a_mistyped_line_is_named(line, named):
    done = invoke(*line.split())
    assert done.exit_code == 2 and named in done.stderr


def test_only_what_bears_on_the_result_is_recorded():
    plain = parsed("overlap a --bench b").recorded()
    assert parsed("overlap a --bench b --out o --workers 1").recorded() == plain
    assert parsed("overlap a --bench b --skip-bad-rows").recorded() != plain
