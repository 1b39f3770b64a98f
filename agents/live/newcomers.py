"""A problem with more users or items, or with other facts about them."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mocrb import InputError, Problem
from mocrb.agents.live.arguments import Facts, id_of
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
        return dataclasses.replace(problem, **{f"{side}_ids": (*ids, *facts)})  # type: ignore[arg-type]
    scaling, added = getattr(problem, f"{side}_scaling"), np.zeros((len(facts), *context.shape[1:]), context.dtype)
    if scaling:  # what is not known is the average, but no ratings are known to be none
        added[:] = scaling.apply(np.where(np.arange(len(scaling.names)) == scaling.count_column, 0.0, math.nan))
    lists = _lists(context, scaling) if any(facts.values()) else set()
    for row, known in zip(added, facts.values(), strict=True):
        _describe(row, scaling, known, side, lists)
    owners = getattr(problem.history, f"{side}s")
    renumbered: dict[str, Any] = {f"{side}s": owners + len(facts) * (owners >= len(ids))}
    grown: dict[str, Any] = {f"{side}_ids": (*ids, *facts), f"{side}_context": np.concatenate([context, added])}
    return dataclasses.replace(problem, history=dataclasses.replace(problem.history, **renumbered), **grown)


def with_item_facts(problem: Problem, facts: Mapping[int, Mapping[str, Any]]) -> Problem:
    """By the items' numbers. What the facts leave out stays as it was."""
    if problem.item_context is None:
        _refuse_facts(facts.values(), "item")
        return problem
    context = np.array(problem.item_context)
    lists = _lists(context, problem.item_scaling)
    for item, known in facts.items():
        _describe(context[item], problem.item_scaling, known, "item", lists)
    return dataclasses.replace(problem, item_context=context)


def _refuse_facts(facts: Iterable[Mapping[str, Any]], side: str) -> None:
    for name in (name for known in facts for name in known):
        raise InputError(f"this ranker has no {side} attributes, so it cannot take {name!r}")


def _lists(contexts: np.ndarray, scaling: Scaling | None) -> set[str]:
    """The attributes of which some user or item has several categories. Scaled, a 1 is above the average of 0."""
    columns = defaultdict(list)
    for number, name in enumerate(scaling.names if scaling else ()):
        columns[name.partition("=")[0]].append(number)
    return {name for name, own in columns.items() if ((contexts[:, 0, own] > 0).sum(axis=1) > 1).any()}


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
        if categories := [each.removeprefix(f"{name}=") for each in scaling.names if each.startswith(f"{name}=")]:
            marks = LIST_MARKS if name in lists else "|"  # as a city, "Rome, Georgia" is not Rome
            chosen = [text] if (text := id_of(value).lower()) in categories else as_list(text, marks)
            raw |= {f"{name}={each}": math.nan if value is None else float(each in chosen) for each in categories}
        elif name not in scaling.names:
            raise InputError(f"there is no feature {name!r}; the features are {', '.join(scaling.names)}")
        elif value is not None and not (isinstance(value, float) and math.isfinite(value)):
            raise InputError(f"{name} must be a finite number, not {value!r}")
        else:
            raw[name] = math.nan if value is None else value
    given = np.array([name in raw for name in scaling.names])
    context[:, given] = scaling.apply(np.array([raw.get(name, math.nan) for name in scaling.names]))[:, given]
