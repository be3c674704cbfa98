"""A config's options as the command line takes them."""

from collections.abc import Callable, Sequence
from inspect import Parameter as Slot
from inspect import Signature
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, get_args, get_origin

import attrs
import docstring_parser
from cyclopts import Group, Parameter, Token

from rlaudit.core.config import PYTHON_ONLY, Config, Metavar, Options, flag, marks_of

_METAVARS = {int: "N", float: "X", str: "TEXT"}
_OWN_GROUP = "Options"


class Option(NamedTuple):
    name: str
    kind: Any  # the type that a typed value is read as
    default: Any  # attrs.NOTHING if it is required
    is_positional: bool
    metavar: str
    group: str
    help: str

    @property
    def is_list(self) -> bool:
        return get_origin(self.kind) is list

    @property
    def is_own(self) -> bool:
        """Declared by the command's config, and not by a group."""
        return self.group == _OWN_GROUP

    @property
    def shown_default(self) -> str:
        """Where the default is None, the help says what it comes to."""
        is_plain = self.default not in (None, attrs.NOTHING) and self.kind is not bool
        return str(self.default) if is_plain else ""

    @property
    def negation(self) -> str:
        """A switch whose default is neither on nor off can be turned both ways."""
        return flag(f"no_{self.name}") if self.kind is bool and self.default is None else ""


def _typed_as(annotation: Any) -> Any:
    kind = get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation
    if isinstance(kind, UnionType):
        return next(member for member in get_args(kind) if member is not NoneType)
    return kind


def options_of(config: type[Config]) -> list[Option]:
    """The arguments, the command's own options, and then each group that it is composed of."""
    fields, options = attrs.fields_dict(config), dict[str, Option]()
    for group in (parent for parent in config.__mro__ if issubclass(parent, Options)):
        title = _OWN_GROUP if group is config else (group.__doc__ or "").partition("\n")[0]
        for documented in docstring_parser.parse_from_object(group).params:
            field = fields[documented.arg_name]
            kind, marks = _typed_as(field.type), marks_of(field)
            if field.name in options or PYTHON_ONLY in marks or get_origin(kind) is dict:
                continue
            metavars = [mark.name for mark in marks if isinstance(mark, Metavar)]
            words = (documented.description or "").split()
            if get_origin(kind) is list and field.kw_only:
                words.append("Repeatable.")
            options[field.name] = Option(
                field.name,
                kind,
                field.default,
                not field.kw_only,
                metavars[0] if metavars else _METAVARS.get(kind, ""),
                title,
                " ".join(words),
            )
    return sorted(options.values(), key=lambda option: not option.is_positional)


def _as_typed(option: Option) -> Callable[[type, Sequence[Token]], Any] | None:
    """Cyclopts would round 1.5 to a whole number, and take the word "none" for no value."""
    if option.is_positional or option.kind is bool:
        return None
    if option.is_list:
        return lambda _, tokens: [token.value for token in tokens]
    return lambda _, tokens: option.kind(tokens[-1].value)


def _slot(option: Option, group: Group) -> Slot:
    is_required = option.default is attrs.NOTHING
    parameter = Parameter(
        help=option.help,
        group=group,
        metavar=option.metavar or None,
        required=is_required,
        negative=option.negation or (),
        show_default=option.shown_default or False,
        allow_leading_hyphen=not option.is_positional,
        allow_repeating=True,
        json_list=False,
        converter=_as_typed(option),
    )
    if option.is_positional and option.is_list:  # as *paths, so that options may stand among them
        return Slot(option.name, Slot.VAR_POSITIONAL, annotation=Annotated[str, parameter])
    # Only what was typed is passed on: the config fills in its own defaults.
    kind = option.kind if is_required else option.kind | None
    return Slot(
        option.name,
        Slot.POSITIONAL_ONLY if option.is_positional else Slot.KEYWORD_ONLY,
        default=Slot.empty if is_required else None,
        annotation=Annotated[kind, parameter],
    )


def signature_of(config: type[Config]) -> Signature:
    """For Cyclopts, which would take an attrs field's type from its converter."""
    options = options_of(config)
    titles = dict.fromkeys(option.group for option in options)
    groups = {title: Group(title, sort_key=place) for place, title in enumerate(titles)}
    return Signature([_slot(option, groups[option.group]) for option in options])
