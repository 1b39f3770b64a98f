"""`collaborative` against plain, dense float64 code written from its equations."""

import dataclasses
import itertools

import numpy as np
import pytest
from helpers import random_problem, random_trial
from scipy.special import expit

from mocrb import History
from mocrb.agents import make_agent
from mocrb.agents.collaborative.click_model import CLICKED, DECAYS, PERSISTENCES, ClickModel
from mocrb.agents.collaborative.features.svd import Svd
from mocrb.agents.collaborative.query import Impressions

U, A, I = 30, 14, 3  # noqa: E741


def click_given_the_past(chance, unseen, clicked, persistence):
    """A mixture of a fresh draw and of a verdict that stands."""
    verdict = np.where(clicked, persistence > 0, chance * unseen / (chance * unseen + 1 - chance))
    return (1 - abs(persistence)) * chance + abs(persistence) * verdict


class Dense:
    """It takes the priors, the singular vectors and the click model from `model`; other tests hold those."""

    def __init__(self, model):
        self.model, history = model, model.problem.history
        self.rated = np.zeros((U, A))
        self.rated[history.users, history.items] = 1
        self.rewards = [list(history.aspects[history.items == item]) for item in range(A)]
        self.likes = np.bincount(history.items, history.liked, A)
        self.typical = (history.aspects.sum(0) + 0.5) / (len(history) + 1)
        self.typical_exp = (np.exp(5 * history.aspects).sum(0) + np.exp(2.5)) / (len(history) + 1)
        self.typical_like = (history.liked.sum() + 1) / (len(history) + 1)
        profiles, counts = self.item_rows()[0], self.rated.sum(0)
        self.whitening = np.linalg.inv(((profiles * counts) @ profiles.T + np.eye(I) / 100) / (counts.sum() + 1))
        self.shared, self.covariance = model.logistic.mean.copy(), model.logistic.covariance.copy()
        self.own, self.own_covariance = np.zeros((U, 1 + I)), {}
        self.residuals, self.information = np.zeros(A), np.zeros(A)
        self.missed, self.clicked, self.clicks = np.ones((U, A)), np.zeros((U, A), bool), []
        self.n_shown = self.n_revealed = 0

    def item_rows(self):
        pseudo, counts = self.model.aspects.means.prior.pseudo_counts, np.array([len(each) for each in self.rewards])
        sums = np.array([np.exp(5 * np.reshape(each, (-1, I))).sum(0) for each in self.rewards])
        soft = np.log((sums + pseudo * self.typical_exp) / (counts[:, None] + pseudo)) / 5 - self.typical
        return soft.T, np.log((self.likes / self.typical_like + 5) / (counts + 5)), 1 / (counts + pseudo.mean())

    def graph(self, clicks):
        graph = self.rated.copy()
        for pair in clicks:
            graph[pair] = 1
        return graph

    def features(self, user):
        graph, mine = self.graph(self.clicks[: self.model.interactions.n_fitted]), self.graph(self.clicks)[user]
        of_items, of_users, (soft, liked, _) = graph.sum(0), graph.sum(1), self.item_rows()
        activity, index = np.log1p(self.rated.sum(1)), self.model.block(Svd)
        likeness = soft @ mine / (mine.sum() + 5) @ self.whitening @ soft / np.sqrt(I)
        affinities = []
        for span, scale in zip((3, 16), index.scales.T, strict=True):
            vectors = index.vectors * scale[:, None]
            affinity = mine @ (vectors * np.exp(-np.arange(24) / span)) @ vectors.T / np.sqrt(mine.sum() + 1)
            affinities.append(affinity / (1 + np.abs(affinity) / 10))
        walks = (graph / (of_items + 2)).T @ (graph / (of_users[:, None] + 2)) * graph.sum() / (of_items + 2)
        lift = mine @ (walks * (1 - np.eye(A)))
        head, predicted = np.flatnonzero(of_items >= 12), np.zeros(A)
        weighed = graph[:, head] * ((of_users + 1) / (of_users + 1).mean())[:, None] ** -0.25
        inverse = np.linalg.inv(weighed.T @ weighed + np.diag(200 + (weighed**2).sum(0)))
        predicted[head] = mine[head] @ (np.eye(len(head)) - inverse / inverse.diagonal())
        predicted /= np.sqrt((predicted**2).sum() / (len(head) + 1) + 1e-12)
        popularity = np.log1p(of_items) - np.log1p(of_items).mean()
        rows = [1, *soft, liked, likeness, 0, activity[user] - activity.mean(), *affinities]
        rows += [lift / (lift + 10 * (mine.sum() + 1)), predicted / np.sqrt(1 + np.abs(predicted))]
        rows += [popularity, popularity**2, *self.model.problem.item_context.mean(axis=1).T]
        return np.array(np.broadcast_arrays(*rows))

    def beliefs(self, user):
        """The user's weights and their covariance, and the items' variances."""
        of_weight, of_item = (5.0, 0.1) if self.model.click_model.misses_reveal else (0.5, 0.2)
        covariance = self.own_covariance.get(user, np.diag([0.3, *[of_weight] * I]) ** 2)
        weights = self.shared + np.pad(self.own[user], (0, len(self.shared) - 1 - I))
        return weights, covariance, 1 / (of_item**-2 + self.information)

    def given_the_past(self, user, chances, items):
        persistence, decay = self.model.click_model.persistence, self.model.click_model.decay
        seen = 1 - self.missed[user, items]
        return click_given_the_past(chances, 1 - seen**decay * (seen > 0), self.clicked[user, items], persistence)

    def scores(self, user, exploration):
        weights, covariance, variances = self.beliefs(user)
        second_moments = np.outer(weights[1 : 1 + I], weights[1 : 1 + I]) + covariance[1:, 1:]
        stake = (second_moments * self.model.aspects.means.noise).sum() * self.n_revealed / (self.n_shown + 1)
        spread = np.sqrt(stake * self.item_rows()[2] + variances)
        chances = expit(weights @ self.features(user) + self.residuals + exploration * spread)
        return self.given_the_past(user, chances, np.arange(A))

    def update(self, user, slate, feedback, known):
        features, ranks = self.features(user), np.flatnonzero(feedback.shown)
        for k in ranks:
            x = features[:, slate[k]].copy()
            if known:
                x[1 : 1 + I] = feedback.aspect_rewards[k] - self.typical
            self.learn(user, slate[k], x, (k + 1.0) ** -self.model.click_model.decay, feedback.clicks[k])
        for k, item in zip(ranks, slate[ranks], strict=True):
            if feedback.revealed[k] and (known or not self.clicked[user, item]):
                self.rewards[item].append(feedback.aspect_rewards[k])
                self.likes[item] += self.typical_like
            if feedback.clicks[k] and not known and not self.clicked[user, item]:
                self.clicks.append((user, item))
            self.clicked[user, item] |= feedback.clicks[k]
            self.missed[user, item] *= 1 - 1 / (k + 1)
        self.n_shown, self.n_revealed = self.n_shown + len(ranks), self.n_revealed + feedback.revealed.sum()

    def learn(self, user, item, x, look, click):
        """An extended Kalman step on all three parts together, after which they are taken as independent again."""
        weights, own_covariance, variances = self.beliefs(user)
        logit = weights @ x + self.residuals[item]
        below, p, above = (look * self.given_the_past(user, expit(logit + h), item) for h in (-1e-5, 0, 1e-5))
        slope, own_x = (above - below) / 2e-5, x[: 1 + I]
        reaches = self.covariance @ x, own_covariance @ own_x, variances[item]
        total = reaches[0] @ x + reaches[1] @ own_x + reaches[2]
        innovation = slope**2 * total + max(p * (1 - p), 1e-8)
        step, gain = np.clip(slope * (click - p) / innovation, -3 / total, 3 / total), slope**2 / innovation
        self.shared = self.shared + step * reaches[0]
        self.own[user] += step * reaches[1]
        self.residuals[item] += step * reaches[2]
        self.covariance = self.covariance - gain * np.outer(reaches[0], reaches[0])
        self.own_covariance[user] = own_covariance - gain * np.outer(reaches[1], reaches[1])
        self.information[item] += 1 / (reaches[2] - gain * reaches[2] ** 2) - 1 / reaches[2]


@pytest.mark.parametrize("reveal_all", [False, True])
def test_its_scores_are_the_dense_model_s(reveal_all):
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((U, A)) < np.linspace(0.1, 0.7, A))
    aspects = rng.random((len(users), I)) * rng.uniform(0.5, 1, (A, I))[items]
    history = History(users, items, aspects[:, 0], aspects, aspects[:, 0] > 0.2)
    problem = dataclasses.replace(random_problem(rng, U, A, I, slate_size=4), history=history)
    agent = make_agent("collaborative", problem, 0, exploration=0.7)
    dense, learned_from = Dense(agent.model), set()
    for trial in range(150):
        obs, slate, feedback = random_trial(rng, problem)
        revealed = feedback.shown if reveal_all else feedback.clicks
        feedback = feedback._replace(revealed=revealed, aspect_rewards=rng.random((4, I)) * revealed[:, None])
        assert agent.item_scores(obs) == pytest.approx(dense.scores(obs["user"], 0.7), abs=3e-4)
        known = reveal_all and trial >= 40
        # This says in advance what it would soon have counted.
        agent.model.click_model.n_misses, agent.model.click_model.n_revealed_misses = 10**6, 10**6 * known
        dense.update(obs["user"], slate, feedback, known)
        agent.update(obs, slate, feedback)
        learned_from.add((agent.model.click_model.decay, agent.model.interactions.n_fitted))
    assert len(learned_from) > 1 and agent.model.logistic.residuals == pytest.approx(dense.residuals, abs=1e-5)


def test_the_click_model_weighs_the_likelihood_of_the_clicks():
    model, interests = ClickModel(random_problem(np.random.default_rng(0))), np.array([0.5, 0.2, 0.3])
    ranks, clicks, exposures = np.array([0, 1, 3]), np.array([False, True, True]), np.array([0, CLICKED, 1 / 3])
    before, expected = model.log_likelihoods.copy(), []
    model.learn(
        7, Impressions(None, ranks, clicks, None, None, exposures, None, ranks < 0, None, None, False), interests
    )
    for persistence, decay in itertools.product(PERSISTENCES, DECAYS):
        unexamined = np.array([1, 1, 1 - 3.0**-decay])  # the last item was shown once before, at the third rank
        p = (ranks + 1.0) ** -decay * click_given_the_past(interests, unexamined, exposures == CLICKED, persistence)
        expected.append(np.log(np.where(clicks, p, 1 - p).clip(1e-4)).sum())
    assert model.log_likelihoods - before == pytest.approx((expected - np.max(expected)).clip(-4), abs=1e-5)


def test_rewards_are_shrunk_by_their_noise_over_the_spread_of_the_items():
    rng, items = np.random.default_rng(0), np.arange(20_000) % 2_000
    aspects = 0.5 + rng.normal(0, (0.1, 0.05), (2_000, 2))[items] + rng.normal(0, 0.1, (20_000, 2))
    history = History(np.arange(20_000), items, aspects[:, 0], aspects, items >= 0)
    problem = dataclasses.replace(random_problem(rng, 2, 2_000, 2), history=history)
    model = make_agent("collaborative", problem, 0).model.aspects.means
    assert model.noise == pytest.approx(np.eye(2) / 100, abs=4e-4)
    assert model.prior.pseudo_counts == pytest.approx((1, 4), rel=0.15)
