"""`collaborative`'s model, for any user, any candidates and lists of any length. docs/collaborative.md specifies it.

    x = the values of all `BLOCKS`, for this user and item
    p = g((w + s'd + w_user)' x + e_item + exploration * its standard deviation)       see logistic.py
    score = the probability of a click given p and this user's past with the item      see click_model.py

Where items come with this visit's own attributes, such as a price, that score's logit is where `choices/` starts.

It extends MOU-UCB (Wanigasekara et al., IJCAI 2019), whose x is the predicted aspect rewards alone.
"""

import dataclasses
from collections.abc import Collection
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mocrb import Feedback, History, Problem
from mocrb.agents.collaborative.choices.model import ChoiceModel
from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.collaborative.click_model import ClickModel
from mocrb.agents.collaborative.features.activity import Activity
from mocrb.agents.collaborative.features.aspects import Aspects
from mocrb.agents.collaborative.features.attributes import Attributes
from mocrb.agents.collaborative.features.block import Block
from mocrb.agents.collaborative.features.content import Content
from mocrb.agents.collaborative.features.demographics import Demographics
from mocrb.agents.collaborative.features.ease import Ease, SignedEase
from mocrb.agents.collaborative.features.fatigue import Fatigue
from mocrb.agents.collaborative.features.intercept import Intercept
from mocrb.agents.collaborative.features.item_knn import ItemKnn, RecentItemKnn
from mocrb.agents.collaborative.features.popularity import Popularity
from mocrb.agents.collaborative.features.preferences import StatedPreferences
from mocrb.agents.collaborative.features.svd import Svd, WeightedSvd
from mocrb.agents.collaborative.features.transitions import Transitions
from mocrb.agents.collaborative.features.trend import Trend
from mocrb.agents.collaborative.interactions import Interactions
from mocrb.agents.collaborative.known_ratings import KnownRatings
from mocrb.agents.collaborative.logistic import LogisticModel, Noise, Prior
from mocrb.agents.collaborative.profile_weights import ProfileWeights, with_session
from mocrb.agents.collaborative.query import ANONYMOUS, NO_WEIGHTS, Impressions, Query, Visitor
from mocrb.agents.collaborative.trust import Trust
from mocrb.agents.estimators.algebra import add_weighted_rows
from mocrb.agents.state.declared import Declared, state_of
from mocrb.kernel import kernel
from mocrb.storage import Arrays, nest

BLOCKS: list[type[Block]] = [
    Intercept,
    Aspects,
    StatedPreferences,
    Activity,
    Svd,
    ItemKnn,
    Ease,
    Popularity,
    Attributes,
    WeightedSvd,
    RecentItemKnn,
    SignedEase,
    Content,
    Demographics,
    Fatigue,
    Trend,
    Transitions,
]
GRAPH_WEIGHT = 0.25  # that a page needs for its clicks to join the graph, whose edges have no weights


def parts() -> list[str]:
    """What `without` can switch off: a block's features, or something else that the model learns."""
    of_blocks = [each.part for each in BLOCKS if each is not Intercept]
    return list(dict.fromkeys([*of_blocks, "user-weights", "feedback-graph", "item-residuals", "memory", "habits"]))


@kernel
def as_logits(probabilities: np.ndarray) -> np.ndarray:
    logits = np.empty(len(probabilities))
    for j, probability in enumerate(probabilities):
        p = min(max(probability, 1e-12), 1 - 1e-6)
        logits[j] = np.log(p / (1 - p))
    return logits


class Explanation(NamedTuple):
    aspect_rewards: dict[str, float]  # predicted, in [0, 1]
    weights: dict[str, float]  # the user's, in logits per unit of reward
    because: list[str]  # up to three items that the user clicked or liked, and that raise this one's logit most
    logits: dict[str, float]  # each part's share of the logit of a click on a first showing
    clicked_before: bool


class CollaborativeModel(Declared):
    """It trusts its input: the agent and the ranker check indices and shapes before they call it."""

    stored: ClassVar = {name: name for name in ("ratings", "interactions", "logistic", "click_model", "trust")}
    stored["choices"] = "choices"

    def __init__(
        self, problem: Problem, exploration: float = 0.0, without: str = "nothing", uses: Collection[str] = ()
    ) -> None:
        """`uses` names the settings that are on, of those that blocks may need."""
        self.problem, self.exploration, self.without, self.uses = problem, exploration, without, uses
        self.ratings, self.interactions = KnownRatings(problem), Interactions(problem)
        self.click_model, self.trust = ClickModel(problem), Trust(problem, is_fitted=bool(uses))
        self.choices = ChoiceModel(problem)
        self.profile_weights = ProfileWeights(self.ratings, self.interactions) if uses else None
        blocks = (cls(problem) for cls in {cls.name: cls for cls in BLOCKS if cls.needs in ("", *uses)}.values())
        self.blocks = [each for each in blocks if each.features or not each.needs]
        self.all_items, self.aspects, self._needs_fit = np.arange(problem.n_items), self.block(Aspects), True

        # Each block's rows among all the features, and each feature's block.
        self._rows: dict[Block, slice] = {}
        self._owners: list[Block] = []
        for block in (each for each in self.blocks if each.features):
            self._rows[block] = slice(len(self._owners), len(self._owners) + len(block.features))
            self._owners += [block] * len(block.features)
        features = [each for block in self.blocks for each in block.features]
        personal = [place for place, each in enumerate(features) if each.user_deviation]
        self._reward_places = np.flatnonzero([features[place].name in self.aspects.reward_names for place in personal])

        for place, owner in enumerate(self._owners):
            if owner.part == without:
                features[place] = features[place]._replace(mean=0, deviation=0, user_deviation=0)

        def prior(misses_reveal: bool, stated: bool) -> Prior:
            factors = np.array([owner.user_deviation_factor(misses_reveal, stated) for owner in self._owners])
            user = (factors * [each.user_deviation for each in features])[personal]
            item = 0.1 if misses_reveal else 0.2  # known rewards leave less unexplained
            return Prior.of(user * (without != "user-weights"), item * (without != "item-residuals"))

        self._priors = {(reveal, stated): prior(reveal, stated) for reveal in (False, True) for stated in (False, True)}
        self.logistic = LogisticModel(features, personal, self._priors[False, False], problem.n_items, bool(uses))

    @property
    def n_users_met(self) -> int:
        """One more than the highest user whom feedback or later ratings have named."""
        return 1 + max([*self.logistic.users, *self.ratings.later, *self.choices.logit.users], default=-1)

    def block[SomeBlock: Block](self, cls: type[SomeBlock]) -> SomeBlock:
        return next(each for each in self.blocks if isinstance(each, cls))

    def query(self, visitor: Visitor, items: np.ndarray, impressions: Impressions | None = None) -> Query:
        """For distinct, ascending items, or for those of `impressions`."""
        user, is_whole = visitor.user, not impressions and len(items) == len(self.all_items)
        profile = self.interactions.profile(user, rated := self.ratings.items_of(user))
        weights = self.profile_weights.of(user, profile) if self.profile_weights else NO_WEIGHTS
        if visitor.recent:
            profile, weights = with_session(profile, weights, visitor.recent)
        return Query(
            visitor, items, is_whole, len(rated), profile, weights, self.click_model.exposures.of(user), impressions
        )

    def features(self, query: Query) -> np.ndarray:
        """(F, n) in the order of the first F of `logistic.names`."""
        if self._needs_fit:
            self.fit()
        features = np.empty((len(self._owners), len(query.items)), np.float32)
        for block, rows in self._rows.items():
            block.fill(query, features[rows])
        return features

    def logits(self, query: Query, weights: np.ndarray) -> np.ndarray:
        """(n,) `weights @ features(query)`, in float32."""
        logits = np.zeros(len(query.items), np.float32)
        if not (query.is_whole and "extended" in self.uses):
            add_weighted_rows(self.features(query), weights, logits)
            return logits
        if self._needs_fit:
            self.fit()
        for block, rows in self._rows.items():  # an extended model's features of all items would overflow the cache
            block.add_logits(query, weights[rows], logits)
        return logits

    def scores(self, visitor: Visitor, items: np.ndarray) -> np.ndarray:
        """(n,) optimistic probabilities of a click on the distinct, ascending items, if they are examined."""
        query = self.query(visitor, items)
        weights = self.logistic.weights(visitor.user, len(query.profile)).astype(np.float32)
        scores = self.logits(query, weights)
        # Showing an item resolves the noise in its rewards only as often as it reveals them.
        revealed = self.click_model.n_revealed / (self.click_model.n_shown + 1)
        noise = Noise(self._reward_places, self.aspects.means.noise, self.aspects.variances(query), revealed)
        self.logistic.optimistic(query, weights, scores, noise, self._prior(visitor), self.exploration)
        if self.without != "memory":
            self.click_model.revise(query, scores)
        return scores

    def similarities(self, item: int) -> np.ndarray:
        """(A,) the logits that each item gains with a stranger who has looked at `item`, times (n + 1) / (n + 5).

        n counts the item's ratings. Without that factor, items that only share the attributes would come first.
        """
        with_it, without = (
            self.features(self.query(Visitor(ANONYMOUS, recent=each), self.all_items)) for each in ((item,), ())
        )
        counts = self.aspects.means.totals.counts
        return self.logistic.shared_weights(1) @ (with_it - without) * (counts + 1) / (counts + 5)

    def learn(self, visitor: Visitor, slate: np.ndarray, feedback: Feedback, late: np.ndarray | None = None) -> float:
        """From the response to a list of any length. It does not refit: see `Interactions.is_stale`.

        :param late: (K,) bool: the clicks whose showings it has already learned from, as misses.
        :return: the weight that the list had in what all users share.
        """
        user, (clicks, rewards, revealed, shown) = visitor.user, feedback
        late = np.zeros(len(slate), bool) if late is None else late
        if len(ranks := shown.nonzero()[0]) < len(slate):
            slate, clicks, rewards, revealed, late = (each[ranks] for each in (slate, clicks, rewards, revealed, late))
        if not len(slate):
            return 0.0
        impressions = self.click_model.note(user, slate, ranks, clicks, rewards, revealed, late)
        features = self.features(query := self.query(visitor, slate, impressions))
        if self.uses or visitor.weight != 1:
            expected = self.click_model.expected(impressions, self.logistic.interests(query, features))
            if (weight := visitor.weight) is None:
                weight = self.trust.weigh(user, query.n_ratings, impressions, expected)
            surprises = weight * ClickModel.surprises(impressions, expected)
            impressions = impressions._replace(weight=weight, surprises=surprises)
        interests = self.logistic.learn(query, features, impressions, self.click_model, self._prior(visitor))
        for block in self.blocks:
            block.learn(visitor, impressions)
        if user != ANONYMOUS and self.without != "habits":
            self.click_model.learn(user, impressions, interests)
        # Where misses reveal rewards, those explain a click already.
        if user != ANONYMOUS and not impressions.misses_reveal and self.without != "feedback-graph":
            for item in slate[impressions.first_clicks].tolist():
                self.interactions.add(user, item, visitor.time, impressions.weight >= GRAPH_WEIGHT)
                self._profiles_changed([user])
        return impressions.weight

    def add_ratings(self, ratings: History) -> None:
        """Ratings of distinct pairs count at once for their users and items, each in the place of an earlier one of its
        pair. They join the graph with `refitted`."""
        replaced = self.ratings.add(ratings)
        self._profiles_changed(ratings.users.tolist())
        for block in self.blocks:
            block.replace_ratings(replaced, ratings)

    def forget(self, users: set[int]) -> None:
        """Drop what feedback taught of these users. `refitted` calls it, and drops their ratings too."""
        self.interactions.forget(users)
        self.click_model.forget(users)
        self.trust.forget(users)
        self.choices.forget(users)
        self._profiles_changed(users)
        for block in self.blocks:
            block.forget(users)
        for user in users:
            self.logistic.users.pop(user, None)

    def move_to(self, problem: Problem, blocks: list[Block]) -> None:
        """Take on a problem with the same ratings and more users or items. `blocks` replace the present ones."""
        for part in (self, self.ratings, self.interactions, self.choices, *blocks):
            vars(part)["problem"] = problem
        new = dict(zip(self.blocks, blocks, strict=True))
        self.blocks, self._owners = blocks, [new[each] for each in self._owners]
        self._rows = {new[block]: rows for block, rows in self._rows.items()}
        self.aspects, added = self.block(Aspects), (0, problem.n_items - len(self.all_items))
        self.all_items, self.click_model.exposures.n_items = np.arange(problem.n_items), problem.n_items
        for owner in (self.logistic, self.choices.habits):  # all the arrays that these list are by item
            for name in owner.stored.values():
                if isinstance(array := getattr(owner, name), np.ndarray):
                    setattr(owner, name, np.pad(array, added))
        self.choices.load({})

    def refit(self) -> None:
        """Bring the clicks so far into the graph."""
        self.interactions.n_fitted, self._needs_fit = len(self.interactions.clicks), True
        for block in self.blocks:
            block.is_fitted = False

    def fit(self) -> None:
        """Fit the blocks that need it. This waits until they are used, since a loaded agent brings them fitted."""
        if unfitted := [each for each in self.blocks if not each.is_fitted]:
            graph = self.interactions.graph()
            for block in unfitted:
                block.fit(graph)
                block.prepare()
                block.is_fitted = True
            self._require_whole_blocks()
        self._needs_fit = False

    def reward_weights(self, user: int) -> np.ndarray:
        """(I,) in logits per unit of reward."""
        return self.logistic.weights(user)[self.logistic.personal[self._reward_places]]

    def prior_logits(self, visitor: Visitor, items: np.ndarray) -> np.ndarray | None:
        """(n,) for the choice model. A choice problem has no ratings, so there is nothing to start from."""
        return None if self.problem.is_choice else as_logits(self.scores(visitor, items))

    def explain(self, visitor: Visitor, item: int, offers: Offers | None = None) -> Explanation:
        """`offers` must have the item."""
        why = Explanation({}, {}, [], {}, False) if self.problem.is_choice else self._explain_interest(visitor, item)
        if offers is None:
            return why
        place, logits = int(offers.items.searchsorted(item)), self.prior_logits(visitor, offers.items)
        parts, weights = self.choices.explain(visitor.user, offers, logits, place)
        return why._replace(
            weights=why.weights | {f"offer: {name}": each for name, each in weights.items()},
            logits=why.logits | {f"offer: {name}": each for name, each in parts.items()},
            clicked_before=why.clicked_before or bool(self.choices.habits.loyalty(visitor.user, np.array([item]))[0]),
        )

    def _explain_interest(self, visitor: Visitor, item: int) -> Explanation:
        problem, query = self.problem, self.query(visitor, np.array([item]))
        weights = self.logistic.weights(visitor.user, len(query.profile))
        logits: dict[str, float] = {}
        for owner, term in zip(self._owners, (weights * self.features(query)[:, 0]).tolist(), strict=True):
            logits[owner.part] = logits.get(owner.part, 0.0) + term

        def logit_given(part: slice) -> float:
            features = self.features(
                dataclasses.replace(query, profile=query.profile[part], weights=query.weights[part])
            )
            features[self._rows[self.aspects]] = 0  # to be rated alike does not link two items
            return weights @ features[:, 0]

        own, base = self.ratings.of(visitor.user), logit_given(slice(0))
        no_reasons = {item, *own.items[~own.liked].tolist()}
        gains = {
            each: logit_given(slice(n, n + 1)) - base
            for n, each in enumerate(query.profile.tolist())
            if each not in no_reasons
        }
        strongest = sorted((each for each in gains if gains[each] > 0), key=lambda each: -gains[each])[:3]
        rewards = self.aspects.expected_rewards(query, own)[:, 0]
        return Explanation(
            aspect_rewards=dict(zip(problem.objectives, rewards.tolist(), strict=True)),
            weights=dict(zip(problem.objectives, self.reward_weights(visitor.user).tolist(), strict=True)),
            because=list(map(problem.item_id, strongest)),
            logits=logits | {"item residual": float(self.logistic.residuals[item])},
            clicked_before=self.click_model.has_clicked(visitor.user, item),
        )

    def stored_parts(self) -> dict[str, Declared]:
        return super().stored_parts() | nest("features", {each.name: each for each in self.blocks})

    def starting_state(self, part: str) -> Arrays:
        """A block that a file lacks starts anew, and so do the choices."""
        if part == "choices":
            return state_of(ChoiceModel(self.problem))
        return next((state_of(type(each)(self.problem)) for each in self.blocks if part == f"features.{each.name}"), {})

    def dump(self) -> Arrays:
        self.fit()
        return super().dump()

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        self._needs_fit = True
        if self.profile_weights:
            self.profile_weights.cached.clear()

    def _profiles_changed(self, users: Collection[int]) -> None:
        for user in users if self.profile_weights else ():
            self.profile_weights.cached.pop(user, None)  # type: ignore[union-attr]

    def _require_whole_blocks(self) -> None:
        """Kernels check no index, so each block is tried once, with a spare row that it must leave alone."""
        query = self.query(Visitor(ANONYMOUS), self.all_items[:1])
        for block in self._rows:
            block.fill(query, (out := np.full((len(block.features) + 1, 1), np.nan, np.float32))[:-1])
            if (written := np.isfinite(out[:, 0]))[-1] or not written[:-1].all():
                raise ValueError(f"{block.name} names {len(block.features)} features, but fills {written.sum()}")

    def _prior(self, visitor: Visitor) -> Prior:
        return self._priors[self.click_model.misses_reveal, visitor.preferences is not None]
