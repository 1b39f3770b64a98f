"""The models of a site: the one that serves, a challenger, and the one to roll back to. Each gets every change."""

import copy
import io
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import numpy as np

from mocrb import InputError
from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.live.arguments import id_of
from mocrb.agents.live.experiment import Experiment, team_draft
from mocrb.agents.live.handover import collaborative, fingerprint, hand_over
from mocrb.agents.live.numbering import Numbering
from mocrb.agents.live.page import CLICKED, REVIEWED, Heard
from mocrb.agents.live.served import Ask, Choice, Request, Served
from mocrb.agents.live.served_model import ServedModel
from mocrb.agents.registry import revive
from mocrb.agents.saving import SavedAgent, read_agent, write_agent_file
from mocrb.storage import nest, unnest

SWAPS = ("start_experiment", "stop_experiment", "deploy", "rollback")
Source = Callable[[], Served] | None  # gives a model that nobody else holds. None stands for a copy of the current one


class Plan(NamedTuple):
    """A page before it is shown, in the current model's numbers."""

    request: Request
    choice: Choice
    teams: dict[int, int]  # by place in the choice, if it is interleaved


class Lineup:
    def __init__(self, current: Served) -> None:
        self.current, self.numbering = current, Numbering()
        self.challenger: Served | None = None
        self.previous: Served | None = None
        self.experiment: Experiment | None = None

    @property
    def models(self) -> list[Served]:
        return [each for each in (self.current, self.challenger, self.previous) if each]

    def plan(self, user: str, ask: Ask, rng: np.random.Generator) -> Plan:
        request = self.current.request(ask)
        choice, teams = self.current.choose(user, request, as_page=True), {}
        if self.challenger:
            with suppress(InputError):  # the challenger cannot take this request, such as a weight that it lacks
                teams = self._drafted(self.challenger, user, ask._replace(k=request.k), choice, rng)
                choice.places[:] = list(teams)
                choice.available[choice.places] = True
        self.current.make_room(choice)
        return Plan(request, choice, teams)

    def notes(self, plan: Plan, ask: Ask, places: np.ndarray) -> tuple[Offers | None, dict[str, Any]]:
        """What a page must keep for its feedback, if `places` are shown: its offers, its teams and its session."""
        (request, choice, teams), notes = plan, dict[str, Any]()
        if self.experiment and teams and np.array_equal(places, choice.places):
            notes["teams"] = [self.experiment.identity, *map(teams.get, places.tolist())]
        if request.recent:
            notes["recent"] = ask.recent
        if not request.offers:
            return None, notes
        return self.numbering.of(self.current).offers(request.offers.only(choice.available), inward=False), notes

    def numbers_of(self, ids: list[str]) -> set[int]:
        """The site's numbers of items that must be known."""
        self.current.catalogue.find(ids)
        return set(self.numbering.find(ids))

    def with_notes(self, said: dict[str, Any], shown: list[int], offers: Offers | None, notes: Any) -> dict[str, Any]:
        """Feedback, with what it needs of its page. An event has all that, since a replay reads no pages."""
        said = said | notes
        if offers and "offers" not in said:
            said["offers"] = offers.around(np.array([*shown, *self.numbering.find(said["items"])])).as_lists()
        if "teams" in notes:
            teams, named = dict(zip(shown, notes["teams"][1:], strict=True)), [*said["clicked"], *said["reviews"]]
            said["teams"] = notes["teams"][0], {item: teams.get(self.numbering.numbers[item]) for item in named}
        return said

    def apply(self, kind: str, arguments: dict[str, Any], is_checked: bool = False) -> Any:
        """The current model may refuse a change, unless it `is_checked`. The others take what they can."""
        if kind in SWAPS:
            return getattr(self, kind)(**arguments)
        if kind == "feedback":
            return self._feedback(is_checked, **arguments)
        if not is_checked:
            result = getattr(self.current, kind)(**arguments)
        for served in self.models[not is_checked :]:
            with suppress(InputError):
                getattr(served, kind)(**served.acceptable(kind, arguments))
        return None if is_checked else result

    def refit(self) -> None:
        for served in self.models:
            if served.is_stale:
                served.refit()

    def start_experiment(self, source: Source, weights: dict[str, float]) -> None:
        if self.challenger:
            raise InputError("an experiment is running; end it first with stop_experiment or deploy")
        self.challenger = self._admitted(source and source(), weights, "an experiment")
        self.experiment = Experiment(os.urandom(4).hex(), self.current.agent.problem.objectives)

    def stop_experiment(self) -> None:
        self.challenger = None
        if self.experiment:
            self.experiment.is_running = False

    def deploy(self, source: Source, weights: dict[str, float] | None) -> None:
        """The challenger keeps what it has learned. Deploying the current model again keeps the one to roll back to."""
        if source or weights is not None:
            origin = fingerprint(new := source and source(), weights or {})
            if origin == self.current.catalogue.origin:
                return
            is_challenger = self.challenger and origin == self.challenger.catalogue.origin
            new = self.challenger if is_challenger else self._admitted(new, weights or {}, "deploy")
        else:
            new = self.challenger
        if not new:
            raise InputError("no experiment is running, so name the ranker or the weights to deploy")
        self.current, self.previous = new, self.current
        self.stop_experiment()

    def rollback(self) -> None:
        if not self.previous:
            raise InputError("there is nothing to roll back to: one rollback undoes the latest deploy")
        self.current, self.previous = self.previous, None
        self.stop_experiment()

    def write(self, file: IO[bytes]) -> None:
        """As a saved ranker of the current model, with the rest inside it."""
        extra = nest("experiment", self.experiment.dump()) if self.experiment else {}
        for role in ("challenger", "previous"):
            if served := getattr(self, role):
                write_agent_file(inner := io.BytesIO(), SavedAgent.of(served.agent))
                extra[role] = np.frombuffer(inner.getbuffer(), np.uint8)
        write_agent_file(file, SavedAgent.of(self.current.agent, **extra))

    @classmethod
    def read(cls, name: Path, file: IO[bytes], keeps_previous: Callable[[ServedModel], bool]) -> Self:
        def served(saved: SavedAgent) -> ServedModel:
            return ServedModel(revive(saved))  # type: ignore[arg-type]

        lineup = cls(current := served(saved := read_agent(name, file)))
        for role in saved.extra.keys() & {"challenger", *["previous"] * keeps_previous(current)}:
            setattr(lineup, role, served(read_agent(name, io.BytesIO(saved.extra[role].data))))
        if arrays := unnest("experiment", saved.extra):
            lineup.experiment = Experiment.read(arrays, current.agent.problem.objectives)
        return lineup

    def _admitted(self, given: Served | None, weights: dict[str, float], what: str) -> Served:
        current, origin = collaborative(self.current, what), fingerprint(given, weights)
        new = collaborative(given, what) if given else copy.deepcopy(current)
        new.set_weights(weights if weights or not given else new.catalogue.weights)
        if given:
            hand_over(current, new)
            for served in self.models:
                served.borrow_items(new.catalogue.items)
        new.catalogue.origin, new.translation = origin, None  # it may have had another site's numbers
        return new

    def _drafted(self, rival: Served, user: str, ask: Ask, own: Choice, rng: np.random.Generator) -> dict[int, int]:
        theirs, ids = rival.choose(user, rival.request(ask), as_page=True), rival.agent.problem.item_ids
        items = self.current.catalogue.find(id_of(ids[item]) for item in theirs.items[theirs.places].tolist())
        coins = iter((rng.random(len(own.places)) < 0.5).tolist())
        return team_draft(own.places.tolist(), own.items.searchsorted(items).tolist(), coins)

    def _feedback(self, is_checked: bool, heard: Any = None, teams: Any = None, **said: Any) -> Heard:
        """Returns all that has now been heard of the page. Without a journal, the oldest model remembers most of it."""
        models, of = self.models, self.numbering.of
        if heard is None:
            heard = max((of(each).heard(each.heard(said["page"], said["user"]), False) for each in models), key=len)
        later = earlier = dict(heard)
        for served in models:
            try:
                result = served.feedback(**of(served).feedback(said, earlier))
            except InputError:
                if served is self.current and not is_checked:
                    raise
            else:
                later = of(served).heard(result, inward=False) if served is self.current else later
        if teams and self.challenger and self.experiment and teams[0] == self.experiment.identity:
            self._count(self.experiment, teams[1], said, earlier)
        return later

    def _count(self, experiment: Experiment, teams: dict[str, int | None], said: dict[str, Any], heard: Heard) -> None:
        def news(items: Any, flag: int) -> list[str]:
            numbers = self.numbering.numbers
            return [
                each
                for each in dict.fromkeys(items)
                if teams[each] is not None and not heard.get(numbers[each], 0) & flag
            ]

        clicks: Any = [teams[item] for item in news(said["clicked"], CLICKED)]
        reviews: Any = [(teams[item], said["reviews"][item]) for item in news(said["reviews"], REVIEWED)]
        visitor = self.current.catalogue.personal_id(said["user"]) or said["page"] or str(experiment.pages)
        experiment.count(visitor, not heard and bool(said["items"]), clicks, reviews)
