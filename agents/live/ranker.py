"""`Ranker`: ids in, lists out, and feedback back."""

import numbers
import reprlib
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from mocrb import InputError
from mocrb.agents.base import Agent
from mocrb.agents.collaborative.known_ratings import DAY
from mocrb.agents.collaborative.model import Explanation
from mocrb.agents.live.arguments import Facts, Rewards, facts_of, feedback_of, id_of, ids_of, is_frame, is_table, listed
from mocrb.agents.live.experiment import ExperimentResult
from mocrb.agents.live.fitting import fit_agent
from mocrb.agents.live.journal_store import JournalStore
from mocrb.agents.live.journals import journal_in
from mocrb.agents.live.lineup import Lineup, Source
from mocrb.agents.live.loading import load_lineup, source_of
from mocrb.agents.live.newcomers import attribute_names
from mocrb.agents.live.offered import columns_of
from mocrb.agents.live.page import Page, Ranking
from mocrb.agents.live.served import Ask, Served
from mocrb.agents.live.served_model import ServedModel
from mocrb.agents.live.slider import weights_of
from mocrb.agents.live.store import MemoryStore, serve
from mocrb.agents.live.table_form import AddedRatings, TableForm
from mocrb.agents.saving import SavedAgent, write_agent
from mocrb.limits import MAX_SLATE_SIZE, as_float
from mocrb.locations import is_url
from mocrb.randomising import EXPLORATION
from mocrb.ratings import Ratings, load_ratings

TURN = 16  # users of a batch who are ranked before other threads get their turn
SESSION = 100  # the latest of `recent` that count


class Ranker:
    """Ranks items for a site's visitors, by ids, and learns from what they do. Threads may share one.

    Ids are text, and other values are spelled as in a table: 3 and 3.0 are "3". A call that raises `InputError`
    has changed nothing.

    :param agent: any agent whose problem has contexts for users and items. Most programs use `fit` instead.
    """

    def __init__(self, agent: Agent) -> None:
        if not isinstance(agent, Agent):
            raise InputError(f"Ranker takes an agent, not a {type(agent).__name__}; for ratings, use Ranker.fit")
        self._start(MemoryStore(Lineup(serve(agent))))

    @classmethod
    def fit(cls, source: Any, **options: Any) -> Self:
        """A `collaborative` ranker that knows every user, item and rating of a table.

        :param source: whatever `load_ratings` takes, such as a file or a data frame.
        :param options: those of `load_ratings`, such as `item_attributes`. `add_ratings` reads with the same.
        :raises InputError: as `load_ratings` does.
        """
        return cls._fitted(load_ratings(source, **options), options)

    @classmethod
    def load(cls, path: str | Path, agent_class: type[Agent] | None = None) -> Self:
        """Open a saved ranker, a saved agent or a run's folder. A journal gives a copy that writes nothing.

        :param path: the file, the folder, or a journal's URL.
        :param agent_class: the agent's class, if it is your own.
        :raises InputError: if the file is missing, damaged, from a newer release, or of another class.
        """
        return cls._of(MemoryStore(load_lineup(path, agent_class)))

    @classmethod
    def open(
        cls,
        folder: str | Path,
        start: str | Path | Ranker | None = None,
        *,
        exploration: float = EXPLORATION,
        retention_days: float | None = None,
    ) -> Self:
        """A ranker whose pages and changes are on disk before each call returns. Processes may share the journal.

        A new folder is for its owner alone. `copy.deepcopy` of the ranker gives one that writes nothing.

        :param folder: for the journal and the snapshots, on a local disk. Or a `postgresql://` URL.
        :param start: a `collaborative` ranker, or the path of one, to begin with if the journal is new. If `folder`
            is a URL and this is a journal's folder, all of that journal is copied in.
        :param exploration: the share of pages that are drawn at random, so that the journal can judge other rankers.
        :param retention_days: delete older pages and feedback, and the users without ratings who have been away as
            long. By default nothing is deleted.
        :raises InputError: if the journal is new and there is no `start`. If it cannot be read or written, here or in
            any later call, the error is an `OSError` too.
        """
        if not isinstance(exploration, numbers.Real) or not 0 <= exploration <= 1:
            raise InputError(f"exploration must be from 0 to 1, not {exploration!r}")
        days = retention_days
        if days is not None and (
            isinstance(days, bool) or not isinstance(days, numbers.Real) or not as_float(days) > 0
        ):
            raise InputError(f"retention_days must be a number above 0, or None to keep everything, not {days!r}")

        def first() -> Served:
            with (start if isinstance(start, Ranker) else cls.load(start or ""))._reading() as served:
                return served

        store = JournalStore(folder, float(exploration), days and DAY * as_float(days))
        store.open(None if start is None else (is_url(folder) and journal_in(start)) or first)
        return cls._of(store)

    def save(self, path: str | Path) -> None:
        """Write all that the ranker knows, its ratings included, to one file.

        :param path: the file, or a folder to hold `agent.npz`.
        :raises InputError: if that is in a journal's folder, where `forget_users` would miss it.
        """
        with self._reading() as served:
            write_agent(Path(path), SavedAgent.of(served.agent))

    def backup(self, path: str | Path) -> None:
        """Copy the journal and its snapshots as they are at one moment, while every thread and process goes on serving.

        `Ranker.open` and `Ranker.load` open the copy. Without a journal, this is `save`.

        :param path: a new folder, or a `postgresql://` URL without a journal. The copy appears only once it is whole.
        :raises InputError: if `path` is taken or is in a journal's folder, or the copy cannot be written.
        """
        self._store.back_up(path)

    @property
    def agent(self) -> Agent:
        """The agent as it is now. A change of users, items or ratings may put a new one in its place."""
        with self._reading() as served:
            return served.agent

    @property
    def learned_from(self) -> dict[str, int]:
        """By the identity of a journal or run, the number of the last page of it that this ranker has learned from."""
        with self._reading() as served:
            return dict(served.agent.logs_learned)

    def rank(
        self,
        user: Any,
        candidates: Iterable[Any] | None = None,
        k: int | None = None,
        weights: Mapping[str, float] | None = None,
        *,
        include_rated: bool = False,
        exclude: Iterable[Any] = (),
        recent: Iterable[Any] = (),
    ) -> Page:
        """A page to show. It changes nothing that the ranker has learned.

        :param user: an id, known or not, or None for an anonymous visitor.
        :param candidates: the ids to choose from; by default all. Unknown and removed ones are passed over.
            Or a data frame with a column `item`, and columns of numbers that hold for this request, such as `price`.
        :param k: the most items on the page, up to 1,000; by default `agent.problem.slate_size`, or 10 after `fit`.
        :param weights: the slider, such as `{"location": 1, "price": -0.5}`: how much to favour items that score
            high on an objective, an attribute or a column of `candidates`.
        :param include_rated: whether items that the user has rated, and those of `recent`, may be shown.
        :param exclude: ids to leave out, such as those of the earlier pages.
        :param recent: the ids that this session has looked at, the latest last. They count as clicks on this page.
        :raises InputError: for an unknown name in `weights`, or an argument of the wrong kind.
        """
        user, ask = id_of(user), _ask(candidates, k, weights, include_rated, exclude, recent)
        with self._store.lock:
            return self._store.page(user, ask)

    def rank_many(
        self,
        users: Iterable[Any],
        candidates: Iterable[Any] | None = None,
        k: int | None = None,
        weights: Mapping[str, float] | None = None,
        *,
        include_rated: bool = False,
        exclude: Iterable[Any] = (),
        recent: Iterable[Any] = (),
    ) -> list[Ranking]:
        """Each user's best list, with the arguments of `rank`, for a batch or for judging the ranker.

        These are no pages: they are not randomised, interleaved or journalled, and keep no place for a new item.
        """
        ask, ids = _ask(candidates, k, weights, include_rated, exclude, recent), ids_of(users, "users")
        rankings, asked = list[Ranking](), None
        for first in range(0, len(ids) or 1, TURN):
            with self._reading() as served:
                if served is not asked:  # a model may be swapped in between two turns
                    asked, request = served, served.request(ask)
                choices = (served.choose(user, request, as_page=False) for user in ids[first : first + TURN])
                rankings += [served.ranking(choice, request) for choice in choices]
        return rankings

    def similar(self, item: Any, k: int = 10) -> Ranking:
        """The items whose odds rise most for a stranger who has looked at this one, shrunk if they have few ratings.

        :raises InputError: for an unknown item, or if the agent is not `collaborative`.
        """
        with self._reading() as served:
            return served.similar(id_of(item), _length(k))

    def feedback(
        self,
        user: Any,
        items: Sequence[Any],
        clicked: Iterable[Any] = (),
        rewards: Rewards | None = None,
        page: str | None = None,
    ) -> None:
        """Learn from a list that was shown, however long ago. An unknown user joins.

        :param user: an id, or None for an anonymous visitor.
        :param items: the list as far as it was shown, in that order, and with any items that the site put in. Or
            a data frame of them, like that of `rank`, if the values that were shown are not those of the page.
        :param clicked: those of `items` that were clicked.
        :param rewards: reviews, by item: ratings divided by the top of their scale. Each is a mapping from any of the
            objectives and "overall", or a list in the order of `agent.problem.objectives`, with None for a gap.
        :param page: the page's `id`. Of several calls with one id, only what is new in each counts.
        :raises InputError: for an unknown item, a click or review outside `items`, a reward outside [0, 1], or a page
            that the journal does not have.
        """
        if not isinstance(page, str | None):
            raise InputError(f"page must be a page's id, as page.id gives it, not a {type(page).__name__}")
        said = feedback_of(columns_of(items)[0] if is_frame(items) else items, clicked, rewards, self._objectives)
        if is_frame(items):
            with self._reading() as served:
                offers = self._store.lineup().numbering.of(served).offers(served.read_offers(items), inward=False)
            said["offers"] = offers.as_lists()
        self._change("feedback", user=id_of(user), page=page or None, time=time.time(), **said)

    def explain(
        self, user: Any, item: Any, weights: Mapping[str, float] | None = None, candidates: Any = None
    ) -> Explanation:
        """Why `collaborative` would show this item to this user. Each of `weights` has its own entry in `logits`.

        :param candidates: the data frame that `rank` was given. Each of its columns gets an entry too.
        :raises InputError: for an unknown item, or another agent.
        """
        with self._reading() as served:
            offers = served.read_offers(candidates) if is_frame(candidates) else None
            return served.explain(id_of(user), id_of(item), weights_of(weights), offers)

    def add_ratings(self, source: Any, **options: Any) -> AddedRatings:
        """Take in ratings, with any new users and items, and keep what feedback has taught.

        :param source: one review as a mapping, a list of them, or whatever `load_ratings` takes, on the table's own
            scales. Each replaces the user's rating of that item, unless it is dated before that one.
        :param options: those of `load_ratings`, where they differ from the ones that `fit` was given.
        :return: the number of ratings `taken`, and of rows `dropped`, with their `reasons`.
        :raises InputError: as `load_ratings` does, for a column that may be a misspelt aspect, or if the agent is not
            `collaborative`.
        """
        columns, added = self._form.read(source, self._objectives, options)
        n_left_out = sum((reasons := self._change("add_ratings", time=time.time(), **columns)).values())
        return AddedRatings(added.taken - n_left_out, added.dropped + n_left_out, added.reasons | reasons)

    def add_users(self, users: Iterable[Any] | Mapping[Any, Mapping[str, Any]]) -> None:
        """Add users before their first feedback, which is needed only to say what is known of them.

        :param users: ids, or a mapping from ids to attributes.
        :raises InputError: for an id that is taken, or an unknown attribute.
        """
        self._change("add_users", facts=facts_of(users, "users"))

    def add_items(self, items: Any) -> None:
        """Add items that have no ratings, or bring removed ones back.

        Each new item has a cold-start quota: it takes the last place of pages until ten of them have had feedback.

        :param items: ids, or a mapping from ids to attributes, such as `{"Alpina": {"price": 120, "city": "Rome"}}`.
            Or a table like that of `item_attributes`, whose rows of known items are passed over.
        :raises InputError: for an id that is taken, or an unknown attribute.
        """
        facts = self._rows_of(items, known=False) if is_table(items) else facts_of(items, "items")
        self._change("add_items", facts=facts)

    def update_items(self, facts: Any) -> None:
        """Change items' attributes, and leave those that are not named.

        :param facts: a mapping from ids to attributes. None makes one unknown. Or a table like that of
            `item_attributes`, whose rows of unknown items are passed over.
        :raises InputError: for an unknown item or attribute.
        """
        if is_table(facts):
            if not (facts := self._rows_of(facts, known=True)):
                raise InputError("no item of this table is known; add_items takes new ones")
        elif not isinstance(facts, Mapping):
            raise InputError("facts must be a mapping from ids to attributes, such as {'Alpina': {'price': 90}}")
        self._change("update_items", facts=facts_of(facts, "items"))

    def remove_items(self, ids: Iterable[Any]) -> None:
        """Never show these items again. Late feedback on them is still taken.

        :raises InputError: for an unknown item.
        """
        self._change("remove_items", ids=ids_of(ids, "ids"))

    def forget_users(self, ids: Iterable[Any]) -> None:
        """Drop these users' ids, ratings, clicks and own models, and refit. Unknown ids are passed over.

        They are erased from a journal and its snapshots too. That takes as long as a refit, so forget many at once.

        :raises InputError: if the agent is not `collaborative`.
        """
        self._change("forget_users", ids=ids_of(ids, "ids"))

    def start_experiment(self, challenger: Challenger = None, weights: Mapping[str, float] | None = None) -> None:
        """Interleave each page with a challenger's by team draft. Both rankers learn from all feedback.

        :param challenger: a `Ranker` or a saved one, which is copied and told what `deploy` would tell it. Or a
            slider setting, such as `{"location": 1}`, for a copy of this ranker.
        :param weights: a slider setting for that `Ranker`.
        :raises InputError: if an experiment is running, or the two differ in their objectives.
        """
        source, weights = _challenger(challenger, weights)
        if not source and weights is None:
            raise InputError("start_experiment needs a challenger: a Ranker, a saved one, or a slider setting")
        self._change("start_experiment", source=source, weights=weights or {})

    def experiment_result(self) -> ExperimentResult:
        """The winner so far, and the challenger's effects. It may be read as often as you like, and after the end.

        :raises InputError: if no experiment has been started.
        """
        with self._store.lock:
            if not (experiment := self._store.lineup().experiment):
                raise InputError("there has been no experiment; start_experiment starts one")
            return experiment.result()

    def stop_experiment(self) -> None:
        """Drop the challenger, if there is one, and keep the result."""
        self._change("stop_experiment")

    def deploy(self, challenger: Challenger = None, weights: Mapping[str, float] | None = None) -> None:
        """Serve another model in every process, and end any experiment. Late feedback on earlier pages still counts.

        The model is first given the ratings, changes of items and erasures that this ranker has had since its fit.

        :param challenger: as for `start_experiment`. The running experiment's, which is the default, keeps what it
            has learned.
        :param weights: a slider setting for that `Ranker`. The weights of a request replace it name by name.
        :raises InputError: if the two differ in their objectives, or there is nothing to deploy.
        """
        source, weights = _challenger(challenger, weights)
        self._change("deploy", source=source, weights=weights)

    def rollback(self) -> None:
        """Serve the model from before the latest `deploy` again. It has had all changes and feedback since.

        :raises InputError: if there is none.
        """
        self._change("rollback")

    def check_health(self) -> None:
        """Catch up with the journal and take the turn to write, but write nothing.

        :raises InputError: that is an `OSError` too, if pages could not be served.
        """
        self._store.check()

    def close(self) -> None:
        """Wait for any upkeep, and let go of the journal. Nothing is lost without this, and a later call opens it."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @classmethod
    def _fitted(cls, ratings: Ratings, read_with: Mapping[str, Any]) -> Self:
        served = ServedModel(fit_agent(ratings), form := TableForm.of(ratings, read_with))
        problem, known = served.agent.problem, served.catalogue.items
        facts = form.read_categories(read_with.get("item_attributes"), attribute_names(problem))
        served.catalogue.rare.note(problem, {known[item]: own for item, own in facts.items() if item in known})
        return cls._of(MemoryStore(Lineup(served)))

    @classmethod
    def _of(cls, store: MemoryStore) -> Self:
        (ranker := cls.__new__(cls))._start(store)
        return ranker

    def _start(self, store: MemoryStore) -> None:
        self._store = store
        self._objectives = self.agent.problem.objectives

    @property
    def _form(self) -> TableForm:
        with self._reading() as served:
            return served.catalogue.form

    @contextmanager
    def _reading(self) -> Iterator[Served]:
        with self._store.lock:
            yield self._store.lineup().current

    def _change(self, kind: str, **arguments: Any) -> Any:
        return self._store.change(kind, arguments)

    def _rows_of(self, table: Any, known: bool) -> Facts:
        facts = self._form.read_facts(table, attribute_names(self.agent.problem))
        with self._reading() as served:
            return {item: own for item, own in facts.items() if (item in served.catalogue.items) == known}


type Challenger = Ranker | str | Path | Mapping[str, float] | None


def _ask(candidates: Any, k: Any, weights: Any, include_rated: bool, exclude: Any, recent: Any) -> Ask:
    if candidates is not None and not is_frame(candidates):
        candidates = listed(candidates, "candidates")
    exclude = listed(() if exclude is None else exclude, "exclude")
    recent = ids_of(() if recent is None else recent, "recent")[-SESSION:]
    return Ask(candidates, None if k is None else _length(k), weights_of(weights), include_rated, exclude, recent)


def _length(k: Any) -> int:
    if isinstance(k, bool) or not isinstance(k, int | numbers.Integral) or not 0 <= int(k) <= MAX_SLATE_SIZE:
        raise InputError(f"k must be a whole number from 0 to {MAX_SLATE_SIZE:,}, not {reprlib.repr(k)}")
    return int(k)


def _challenger(challenger: Challenger, weights: Any) -> tuple[Source, dict[str, float] | None]:
    if isinstance(challenger, Mapping) and weights is None:
        challenger, weights = None, challenger
    weights = None if weights is None else weights_of(weights)
    if isinstance(challenger, Ranker):
        with challenger._reading() as served:
            return source_of(served), weights
    if not isinstance(challenger, str | Path | None):
        raise InputError(
            f"a challenger is a Ranker, a saved one or a slider setting, not a {type(challenger).__name__}"
        )
    return None if challenger is None else source_of(challenger), weights
