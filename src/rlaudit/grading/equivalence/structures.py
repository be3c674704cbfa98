"""Equality of parsed answers by type: lists, tuples, matrices, equations, ratios, quantities."""

from collections.abc import Sequence

from rlaudit.grading.equivalence.families import equal_infinite_sets, is_infinite_set
from rlaudit.grading.equivalence.intervals import FLIPPED, describes_reals, equal_sets_of_reals
from rlaudit.grading.equivalence.numeric.scalars import equal_scalars, proportional, same_zeros
from rlaudit.grading.equivalence.parsing.normal_form import normal_form
from rlaudit.grading.equivalence.syntax import (
    COLLECTIONS,
    ONE,
    ORDERED,
    PI,
    SCALARS,
    ZERO,
    Node,
    Undecidable,
    bare,
    contains,
    difference,
    inverse,
    is_equation,
    is_name,
    number,
    symbols,
    times,
)
from rlaudit.grading.equivalence.units import (
    DEGREES,
    PERCENT,
    RADIANS,
    MeasurementUnit,
    are_opposed,
    parse_unit,
)

_MAX_MEMBERS = 60  # members are compared in pairs, so the time is quadratic


def stated_values(node: Node) -> tuple[Node, ...]:
    """What `x = 5/7 ≈ 0.714` gives as its value: the last exact form, and any approximations."""
    if not is_equation(node):
        return (node,)
    exact = node.value.index(r"\approx") if r"\approx" in node.value else len(node.value)
    if exact == 0 and symbols(node.parts[0]):
        exact = 1
    if node.parts[-1].kind == "symbol" and not symbols(node.parts[0]):  # 5 = x
        return node.parts[:1]
    return node.parts[exact:]


def _unequal_unless(in_doubt: bool, why: str) -> bool:
    """Returns False (unequal), or raises `Undecidable` if even that is uncertain."""
    if in_doubt:
        raise Undecidable(why)
    return False


def _left_minus_right(node: Node) -> Node:
    return difference(bare(node.parts[0]), bare(node.parts[-1]))


def _is_proportion(node: Node) -> bool:
    """True of x/2 = y/3 = z/4, whose middle is no step of working."""
    distinct_variables = {*map(symbols, node.parts)} - {frozenset()}
    return len(node.parts) > 2 and len(distinct_variables) == len(node.parts)


def _gives_a_value(node: Node) -> bool:
    """True of "m + n = 113", and false of the plane "x + y - 1 = 0", which is not the number 0."""
    left, right = node.parts[0], node.parts[-1]
    if not symbols(left) or is_name(left) or right.kind == "symbol":
        return True
    return right != ZERO and not symbols(left) & symbols(right)


def _equal_equations(answer: Node, gold: Node) -> bool:
    if not symbols(gold.parts[0]) or not symbols(answer.parts[0]):
        if not symbols(gold) or not symbols(answer):
            return equal(stated_values(answer)[0], stated_values(gold)[0])
    names = answer.parts[0], gold.parts[0]
    if all(map(is_name, names)) and not _is_proportion(answer) and not _is_proportion(gold):
        # x = 5 and y = 5 are different lines, but y and f(x) name the same thing.
        clash = names[0] != names[1] and all(n.value in ("x", "y", "z") for n in names)
        if not clash and any(equal(value, gold.parts[-1]) for value in stated_values(answer)):
            return True
    if any(part.kind in ORDERED + COLLECTIONS for part in answer.parts + gold.parts):
        return False
    if any(contains(node, "residue") for node in (answer, gold)):
        return _unequal_unless(not all(map(is_name, names)), "congruences that are not solved")
    if _is_proportion(answer) or _is_proportion(gold):
        if _equal_as_sets(answer.parts, gold.parts):
            return True
        raise Undecidable("equations with several sides")
    if is_name(gold.parts[0]) and not symbols(gold.parts[-1]) and _gives_a_value(answer):
        if not is_name(answer.parts[0]):  # 2x = 10 is 10 or x = 5, and must not be both
            solved = proportional(_left_minus_right(answer), _left_minus_right(gold))
            return _unequal_unless(solved, "an equation that is not solved")
    a, g = _left_minus_right(answer), _left_minus_right(gold)
    return proportional(a, g) or same_zeros(a, g)


def _equal_relations(answer: Node, gold: Node) -> bool:
    if is_equation(answer) and is_equation(gold):
        return _equal_equations(answer, gold)
    if len(answer.value) != len(gold.value):
        return False
    flipped = tuple(FLIPPED.get(operator) for operator in reversed(answer.value))
    for operators, parts in ((answer.value, answer.parts), (flipped, answer.parts[::-1])):
        if operators == gold.value and all(
            proportional(
                difference(*parts[i : i + 2]), difference(*gold.parts[i : i + 2]), same_sign=True
            )
            for i in range(len(operators))
        ):
            return True
    return False


def _equal_to_relation(relation: Node, other: Node, relation_is_gold: bool) -> bool:
    if relation.value == (r"\in",):
        return is_name(relation.parts[0]) and equal(relation.parts[1], other)
    if not is_equation(relation):
        return False
    left, right = relation.parts[0], relation.parts[-1]
    if not _gives_a_value(relation):
        is_identity = right != ZERO and len(relation.parts) == 2 and equal(left, right)
        return is_identity and equal(right, other)
    values = stated_values(relation)
    same = any(equal(other, v) if relation_is_gold else equal(v, other) for v in values)
    if same and left.kind == "product" and left.parts[0].kind == "number" and symbols(left):
        raise Undecidable("2x = 10 may give 10, or be yet to solve")
    if same and relation_is_gold and symbols(left):
        if not is_name(left) and right.kind != "symbol":
            raise Undecidable("the gold may be an equation, or the value that it gives")
        if right.kind == "residue" and other.kind != "residue":
            raise Undecidable("the gold may be a congruence, or its remainder")
    return same


def _coordinates(node: Node) -> Sequence[Node] | None:
    """The entries of a tuple, of a vector, or of `x = 6, y = 1`."""
    if node.kind == "brackets":
        return node.parts
    if node.kind == "matrix":
        if len(node.parts) == 1 or all(len(row.parts) == 1 for row in node.parts):
            return [cell for row in node.parts for cell in row.parts]
        return [Node("brackets", row.parts, "[]") for row in node.parts]
    if node.kind != "list" or node.value == "or":
        return None
    if named := _assignments(node):
        # (x, y) is in the order of the alphabet; "mean = 12, median = 10" is as written.
        in_words = any(len(name.partition("_")[0]) > 1 for name, _ in named)
        return [item for _, item in (named if in_words else sorted(named))]
    names = [item.parts[0] for item in node.parts if is_equation(item)]
    return None if len({*names}) < len(names) else node.parts  # "x = 1, x = 4" is no point


def _assignments(node: Node) -> list[tuple[str, Node]]:
    """The items of a list that gives each of several variables its own value."""
    named = {
        item.parts[0].value: item
        for item in node.parts
        if is_equation(item) and item.parts[0].kind == "symbol" and not symbols(item.parts[-1])
    }
    roots = len({name.split("_")[0] for name in named}) == 1  # x_1, x_2 come in any order
    return list(named.items()) if len(named) == len(node.parts) and not roots else []


def _counts(node: Node) -> dict[str, Node]:
    """The items of "12 chickens, 8 cows", by what they count."""
    counts = {item.value: item for item in node.parts if item.kind == "quantity"}
    return counts if len(counts) == len(node.parts) else {}


def is_in_labelled_parts(node: Node) -> bool:
    """True of "mean = 7, median = 6" and of "12 chickens, 8 cows"."""
    if node.kind != "list":
        return False
    return bool(_counts(node)) or any(
        len(name.partition("_")[0]) > 1 for name, _ in _assignments(node)
    )


def _has_named_sublists(node: Node) -> bool:
    """True of "A = 3, 2, 4, B = 1", whose values belong to different names."""
    names = [part.parts[0] for part in node.parts if is_equation(part)]
    return len({*names}) > 1 and len(names) < len(node.parts)


def _is_system(node: Node) -> bool:
    return node.kind == "list" and all(part.kind == "relation" for part in node.parts)


def _equal_in_order(answer: Sequence[Node], gold: Sequence[Node]) -> bool:
    return len(answer) == len(gold) and all(map(equal, answer, gold))


def _equal_as_sets(answer: Sequence[Node], gold: Sequence[Node]) -> bool:
    if max(len(answer), len(gold)) > _MAX_MEMBERS and {*answer} != {*gold}:
        if all(member.kind == "number" for member in (*answer, *gold)):
            return False
        raise Undecidable("too many members")
    return all(a in gold or any(equal(a, g) for g in gold) for a in answer) and all(
        g in answer or any(equal(a, g) for a in answer) for g in gold
    )


def _equal_collections(answer: Node, gold: Node) -> bool:
    a, g = dict(_assignments(answer)), dict(_assignments(gold))
    if a and a.keys() == g.keys():
        return all(equal(a[name], g[name]) for name in g)
    answer_counts, gold_counts = _counts(answer), _counts(gold)
    if answer_counts and answer_counts.keys() == gold_counts.keys():
        return all(equal(answer_counts[thing], gold_counts[thing]) for thing in gold_counts)
    if a or g:
        answer_entries, gold_entries = _coordinates(answer), _coordinates(gold)
        if answer_entries and gold_entries and _equal_in_order(answer_entries, gold_entries):
            return True
        values = ([stated_values(part)[0] for part in node.parts] for node in (answer, gold))
        reordered = _equal_as_sets(*values)
        return _unequal_unless(reordered and bool(a), "which value is which")
    if len({*gold.parts}) < len(gold.parts) != len(answer.parts):  # repeated roots are counted
        return False
    if _equal_as_sets(answer.parts, gold.parts):
        if _has_named_sublists(gold) and not _equal_in_order(answer.parts, gold.parts):
            raise Undecidable("which value is which")
        return True
    return _unequal_unless(
        contains(answer, "family") and contains(gold, "family"), "unions of families"
    )


def _unit(node: Node) -> MeasurementUnit | None:
    return parse_unit(node.value) if node.kind == "quantity" else None


def _equal_quantities(answer: Node, gold: Node) -> bool:
    a, g, answer_unit, gold_unit = bare(answer), bare(gold), _unit(answer), _unit(gold)
    if answer.kind == gold.kind and are_opposed(answer.value, gold.value):
        return False
    if answer_unit and gold_unit:
        if answer_unit.dimensions == gold_unit.dimensions:
            return equal(normal_form(times(number(answer_unit.size / gold_unit.size), a)), g)
        if {answer_unit, gold_unit} != {DEGREES, RADIANS}:
            # "$5" for "5 dollars per hour" omits a part of the unit; it does not contradict it.
            answer_dimensions, gold_dimensions = {*answer_unit.dimensions}, {*gold_unit.dimensions}
            is_temperature = DEGREES in (answer_unit, gold_unit) and any(
                dimension in ("celsius", "fahrenheit")
                for dimension, _ in answer_dimensions | gold_dimensions
            )
            return (
                answer_dimensions < gold_dimensions
                or gold_dimensions < answer_dimensions
                or is_temperature
            ) and equal(a, g)
    elif equal(a, g):
        return True
    for unit, value, other in ((answer_unit, a, gold), (gold_unit, g, answer)):
        if unit == PERCENT and other.kind != "quantity":
            return equal(times(value, inverse(number(100))), other)
        if unit == DEGREES and contains(other, "constant", "pi"):
            return equal(times(value, PI, inverse(number(180))), bare(other))
    return False


def _equal_ratios(answer: Node, gold: Node) -> bool:
    a, g = (
        tuple(map(bare, node.parts)) if node.kind == "ratio" else (node, ONE)
        for node in (answer, gold)
    )
    for terms in (a, g):  # 0:0 would be in proportion to everything
        if all(equal_scalars(term, ZERO) for term in terms) or any(
            contains(term, "constant", "infty") for term in terms
        ):
            raise Undecidable("it has no value")
    return len(a) == len(g) and all(
        equal_scalars(times(a[i], g[j]), times(a[j], g[i]))
        for i in range(len(a))
        for j in {0, i - 1} - {-1, i}
    )


def _equal_residues(answer: Node, gold: Node) -> bool:
    if answer.kind == gold.kind and not equal_scalars(answer.parts[1], gold.parts[1]):
        return False
    if equal_scalars(answer, gold):
        return True
    a, g = (node.parts[0] if node.kind == "residue" else node for node in (answer, gold))
    return _unequal_unless(
        not symbols(a) and equal_scalars(a, g), "a remainder that is not reduced"
    )


def _equal_sequences(answer: Node, gold: Node) -> bool:
    """Tuples, vectors and matrices, and lists that spell them."""
    kinds = {answer.kind, gold.kind}
    if kinds == {"brackets"} and answer.value != gold.value and len(gold.parts) == 2:
        return False  # (0, 1) is not [0, 1]
    if kinds == {"matrix"} and len(answer.parts) != len(gold.parts):
        return False
    if kinds == {"brackets", "list"}:
        listed, enclosed = (answer, gold) if answer.kind == "list" else (gold, answer)
        if enclosed.value == "[]" and len(enclosed.parts) == 2 and not _assignments(listed):
            return False  # two end points are not the interval
    answer_entries, gold_entries = _coordinates(answer), _coordinates(gold)
    return bool(answer_entries and gold_entries and _equal_in_order(answer_entries, gold_entries))


def equal(answer: Node, gold: Node) -> bool:
    """Whether two trees in normal form are the same answer. Raises `Undecidable` if unknown."""
    if answer == gold:
        return True
    kinds = {answer.kind, gold.kind}
    if kinds <= SCALARS:
        return equal_scalars(answer, gold)
    if (is_infinite_set(answer) or is_infinite_set(gold)) and not kinds & {*COLLECTIONS}:
        return equal_infinite_sets(answer, gold, equal)
    if describes_reals(answer) or describes_reals(gold):
        try:
            return equal_sets_of_reals(answer, gold)
        except Undecidable:  # bounds with variables: compare them as written
            if answer.kind == gold.kind == "set_operation" and answer.value == gold.value:
                return _equal_as_sets(answer.parts, gold.parts)
            if len(kinds) > 1 or "set_operation" in kinds:
                raise
    if kinds == {"relation"}:
        return _equal_relations(answer, gold)
    if kinds <= {*COLLECTIONS}:
        return _equal_collections(answer, gold)
    if "relation" in kinds and not _is_system(answer) and not _is_system(gold):
        relation, other = (gold, answer) if gold.kind == "relation" else (answer, gold)
        return _equal_to_relation(relation, other, relation_is_gold=relation is gold)
    if kinds <= {"brackets", "matrix", "list"} and _equal_sequences(answer, gold):
        return True
    if kinds & {*COLLECTIONS}:
        members = (node.parts if node.kind in COLLECTIONS else (node,) for node in (answer, gold))
        return _equal_as_sets(*members) or _unequal_unless(
            all(contains(node, "family") for node in (answer, gold)), "unions of families"
        )
    if "quantity" in kinds:
        return _equal_quantities(answer, gold)
    if kinds & {*ORDERED}:
        return False
    if "residue" in kinds:
        return _equal_residues(answer, gold)
    if "ratio" in kinds:
        return _equal_ratios(answer, gold)
    return equal_scalars(answer, gold)
