"""What a model must be told before it may stand beside a site's own, or in its place."""

import hashlib
import json

import numpy as np

from mocrb import InputError
from mocrb.agents.live.served import Served
from mocrb.agents.live.served_model import ServedModel
from mocrb.agents.live.site_changes import mark_of


def fingerprint(served: Served | None, weights: dict[str, float]) -> str:
    """The same for a ranker and for its file."""
    digest = hashlib.blake2b(json.dumps(weights, sort_keys=True).encode(), digest_size=16)
    if served:
        problem = served.agent.problem
        digest.update(repr((served.agent.settings, problem.item_ids, problem.user_ids)).encode())
        for array in (*served.agent.state().values(), *served.catalogue.dump().values(), problem.history.overall):
            digest.update(np.asarray(array).tobytes())
    return digest.hexdigest()


def collaborative(served: Served, what: str) -> ServedModel:
    if not isinstance(served, ServedModel):
        raise InputError(f"{what} needs collaborative, which Ranker.fit gives, and not {served.agent.name}")
    return served


def hand_over(old: ServedModel, new: ServedModel) -> None:
    """Repeat in `new` the erasures, changes of items and ratings that `old` has had since its fit."""
    ours, theirs = old.agent.problem, new.agent.problem
    if (ours.objectives, ours.is_choice) != (theirs.objectives, theirs.is_choice):
        raise InputError(
            f"the challenger has the objectives {', '.join(theirs.objectives)}, and this ranker has "
            f"{', '.join(ours.objectives)}. Fit both with the same aspects, in the same order"
        )
    _erasures(old, new)  # first, since a user may have come back and rated again
    _items(old, new)
    _ratings(old, new)


def _erasures(old: ServedModel, new: ServedModel) -> None:
    done, due = new.catalogue.changes.forgotten, old.catalogue.changes.forgotten
    if marks := {mark for mark, count in due.items() if count > done.get(mark, 0)}:
        new.forget_users([user for user in new.catalogue.users if mark_of(user) in marks])
        done.update({mark: due[mark] for mark in marks})


def _items(old: ServedModel, new: ServedModel) -> None:
    site, borrowed = old.catalogue, set(old.catalogue.changes.borrowed)
    own = [item for item in site.items if item not in borrowed]
    new.add_items({item: {} for item in own if not new.catalogue.is_offered(item)}, quota=0)
    new.borrow_items(site.changes.borrowed)
    if site.changes.facts:
        new.update_items(**new.acceptable("update_items", {"facts": site.changes.facts}))
    new.catalogue.set_quotas(new.catalogue.find(own), site.quotas[site.find(own)])
    new.remove_items([item for item in own if not site.is_offered(item)])


def _ratings(old: ServedModel, new: ServedModel) -> None:
    known = set(new.later_ratings())
    if rows := [each for each in old.later_ratings() if each not in known]:
        users, items, times, overall, aspects = map(list, zip(*rows, strict=True))
        new.add_ratings(users, items, 0.0, timestamps=times, overall=overall, aspects=np.transpose(aspects).tolist())
