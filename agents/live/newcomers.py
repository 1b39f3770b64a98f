"""A problem with more users or items, or with other facts about them."""

import copy
import dataclasses
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from mocrb import InputError, Problem
from mocrb.agents.live.arguments import Facts, id_of
from mocrb.limits import MAX_PAIRS, require_at_most
from mocrb.problem import Scaling
from mocrb.ratings.table import LIST_MARKS, as_list


def attribute_names(problem: Problem) -> tuple[str, ...]:
    """Of the items, without the features that only sum up the history."""
    scaling = problem.item_scaling
    return scaling.names[scaling.first_attribute :] if scaling else ()


def with_newcomers(problem: Problem, side: str, facts: Facts) -> Problem:
    """`side` is "user" or "item". The newcomers are numbered after those who were scored."""
    if not facts:
        return problem
    ids, context = getattr(problem, f"{side}_ids"), getattr(problem, f"{side}_context")
    if context is None:
        _refuse_facts(facts.values(), side)
        return _changed(problem, **{f"{side}_ids": (*ids, *facts)})
    scaling, added = getattr(problem, f"{side}_scaling"), np.zeros((len(facts), *context.shape[1:]), context.dtype)
    if scaling:  # what is not known is the average, but no ratings are known to be none
        added[:] = scaling.apply(np.where(np.arange(len(scaling.names)) == scaling.count_column, 0.0, math.nan))
    lists = list_columns(problem, side) if any(facts.values()) else set()
    for row, known in zip(added, facts.values(), strict=True):
        _describe(row, scaling, known, side, lists)
    grown: dict[str, Any] = {f"{side}_ids": (*ids, *facts), f"{side}_context": np.concatenate([context, added])}
    if not _has_unscored(problem, side):
        return _changed(problem, **grown)
    owners = getattr(problem.history, f"{side}s")
    renumbered: dict[str, Any] = {f"{side}s": owners + len(facts) * (owners >= len(ids))}
    return _changed(problem, history=dataclasses.replace(problem.history, **renumbered), **grown)


def _has_unscored(problem: Problem, side: str) -> bool:
    """Whether the history has users or items of its own, which newcomers push to later numbers."""
    return getattr(problem, f"n_all_{side}s") > getattr(problem, f"n_{side}s")


def with_item_facts(problem: Problem, facts: Mapping[int, Mapping[str, Any]]) -> Problem:
    """By the items' numbers. What the facts leave out stays as it was."""
    if problem.item_context is None:
        _refuse_facts(facts.values(), "item")
        return problem
    context = np.array(problem.item_context)
    lists = list_columns(problem, "item")
    for item, known in facts.items():
        _describe(context[item], problem.item_scaling, known, "item", lists)
    return _changed(problem, item_context=context)


def with_user_ids(problem: Problem, names: Mapping[int, str]) -> Problem:
    """With other names for the users of these numbers."""
    if not names:
        return problem
    return _changed(problem, user_ids=tuple(names.get(*each) for each in enumerate(problem.user_ids)))


def understood(problem: Problem, side: str, facts: Facts) -> Facts:
    """Without the attributes that this problem would refuse."""
    scaling = getattr(problem, f"{side}_scaling")
    names = {name.partition("=")[0]: "=" in name for name in scaling.names} if scaling else {}

    def fits(name: str, value: Any) -> bool:
        return names.get(name) or (name in getattr(scaling, "names", ()) and not isinstance(value, str))

    return {
        each: {name: value for name, value in own.items() if fits(name.lower(), value)} for each, own in facts.items()
    }


def categories_in(column: str, value: Any, features: Collection[str], lists: Collection[str]) -> list[str]:
    """The names, such as `city=rome`, of the categories in a cell."""
    if (whole := f"{column}={(text := id_of(value).lower())}") in features:
        return [whole]
    marks = LIST_MARKS if column in lists else "|"  # as a city, "Rome, Georgia" is not Rome
    return [f"{column}={each}" for each in as_list(text, marks)]


def _changed(problem: Problem, **fields: Any) -> Problem:
    """`dataclasses.replace`, without checking every id and rating again. The callers make sound values."""
    new = copy.copy(problem)
    vars(new).update(fields)
    for side in ("user", "item"):
        n, n_before = len(getattr(new, f"{side}_ids")), getattr(problem, f"n_{side}s")
        vars(new).update({f"n_{side}s": n, f"n_all_{side}s": getattr(problem, f"n_all_{side}s") + n - n_before})
    require_at_most(new.n_users * new.n_items, MAX_PAIRS, "users x items")
    return new


def _refuse_facts(facts: Iterable[Mapping[str, Any]], side: str) -> None:
    for name in (name for known in facts for name in known):
        raise InputError(f"this ranker has no {side} attributes, so it cannot take {name!r}")


def list_columns(problem: Problem, side: str) -> set[str]:
    """The attributes of which some user or item has several categories. Scaled, a 1 is above the average of 0."""
    contexts, scaling = getattr(problem, f"{side}_context"), getattr(problem, f"{side}_scaling")
    columns = defaultdict(list)
    for number, name in enumerate(scaling.names if scaling else ()):
        columns[name.partition("=")[0]].append(number)
    return {name for name, own in columns.items() if len(own) > 1 and ((contexts[:, 0, own] > 0).sum(axis=1) > 1).any()}


def _describe(
    context: np.ndarray, scaling: Scaling | None, known: Mapping[str, Any], side: str, lists: set[str]
) -> None:
    """Write what is `known` into one context (I, W). None is the average."""
    if not scaling:
        return _refuse_facts([known], side)
    if not known:
        return
    raw: dict[str, float] = {}
    for name, value in ((name.lower(), value) for name, value in known.items()):
        if categories := [each for each in scaling.names if each.startswith(f"{name}=")]:
            chosen = categories_in(name, value, categories, lists)
            raw |= {each: math.nan if value is None else float(each in chosen) for each in categories}
        elif name not in scaling.names:
            raise InputError(f"there is no feature {name!r}; the features are {', '.join(scaling.names)}")
        elif value is not None and not (isinstance(value, float) and math.isfinite(value)):
            raise InputError(f"{name} must be a finite number, not {value!r}")
        else:
            raw[name] = math.nan if value is None else value
    given = np.array([name in raw for name in scaling.names])
    context[:, given] = scaling.apply(np.array([raw.get(name, math.nan) for name in scaling.names]))[:, given]
