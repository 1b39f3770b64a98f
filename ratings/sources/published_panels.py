"""Five choice panels of real people, from the R packages that publish them."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mocrb.ratings.choices.panel import Panel
from mocrb.ratings.sources.download import find_file

URL = "https://raw.githubusercontent.com/{repository}/{commit}/data/"
# Each package's repository, commit and licence.
PACKAGES = {
    "bayesm": ("cran/bayesm", "aa87c96e5c4c1ad25e4a14deb7a0c8ebed97eb0e", "GPL"),
    "mlogit": ("cran/mlogit", "9299242ef2590eb7955a43d784636c371936459d", "GPL"),
    "logitr": ("jhelvy/logitr", "e375a1d39015a4d1a7a1ea28f0942c44a4613b10", "MIT"),
}


class Rows(NamedTuple):
    """Arrays that broadcast to (tasks, alternatives), with the tasks in the recorded order."""

    users: np.ndarray
    chosen: np.ndarray
    attributes: dict[str, np.ndarray]
    items: np.ndarray | None = None


class Source(NamedTuple):
    package: str
    file: str
    checksum: str
    rows: Callable[[Any], Rows]
    credit: str
    about: str


def load_published(name: str) -> Panel:
    import rdata

    source = PANELS[name]
    repository, commit, licence = PACKAGES[source.package]
    path = find_file("choices", source.file, URL.format(repository=repository, commit=commit), source.checksum)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that a tibble becomes a plain data frame
        users, chosen, attributes, items = source.rows(rdata.read_rda(path)[path.stem])
    tasks, _ = np.indices(chosen.shape)
    return Panel.from_rows(
        np.broadcast_to(users.astype(np.int64), chosen.shape).ravel(),
        tasks.ravel(),
        np.column_stack([each.ravel() for each in attributes.values()]),
        chosen.ravel(),
        None if items is None else np.broadcast_to(items, chosen.shape).ravel(),
        name=name,
        attributes=tuple(attributes),
        notes=(f"source: {source.credit}, from the R package {source.package} ({licence} licence)", source.about),
    )


def _camera(people: list[dict[str, Any]]) -> Rows:
    values = np.concatenate([each["X"] for each in people]).reshape(-1, 5, 10)
    users = np.repeat(np.arange(1, len(people) + 1), [len(each["y"]) for each in people])
    choices = np.concatenate([each["y"] for each in people])
    names = map(str, people[0]["X"].coords["dim_1"].values)
    return Rows(
        users[:, None], choices[:, None] == np.arange(1, 6), dict(zip(names, values.transpose(2, 0, 1), strict=True))
    )


def _electricity(frame: Any) -> Rows:
    names = {"pf": "price", "cl": "contract_years", "loc": "local", "wk": "well_known"}
    names |= {"tod": "time_of_day_rate", "seas": "seasonal_rate"}
    attributes = {name: frame.filter(regex=rf"^{short}\d$").to_numpy() for short, name in names.items()}
    return Rows(frame[["id"]].to_numpy(), frame[["choice"]].to_numpy() == np.arange(1, 5), attributes)


def _cars_us(frame: Any) -> Rows:
    names = {"hev": "hybrid", "opCost": "operating_cost", "accelTime": "acceleration_time", "skorean": "south_korean"}
    names |= {f"phev{miles}": f"plug_in_{miles}_miles" for miles in (10, 20, 40)}
    names |= {f"bev{miles}": f"electric_{miles}_miles" for miles in (75, 100, 150)}
    names |= {"phevFastcharge": "plug_in_fast_charge", "bevFastcharge": "electric_fast_charge"}
    columns = _by_task(frame.drop(columns=["obsnum", "weights"]).rename(columns=names), 3)
    return Rows(columns.pop("id"), columns.pop("choice") == 1, columns)


def _yogurt(frame: Any) -> Rows:
    columns = _by_task(frame.replace({"brand": {"weight": "weight watchers"}}), 4)
    attributes = {"price": columns["price"], "advertised": columns["feat"]}
    return Rows(columns["id"], columns["choice"] == 1, attributes, columns["brand"])


def _margarine(frames: dict[str, Any]) -> Rows:
    frame = frames["choicePrice"]
    brands = [f"{brand} stick" for brand in ("parkay", "blue bonnet", "fleischmann's", "house", "generic", "imperial")]
    brands += [f"{brand} tub" for brand in ("shedd's", "parkay", "fleischmann's", "house")]
    chosen, prices = frame[["choice"]].to_numpy() == np.arange(1, 11), frame.iloc[:, 2:].to_numpy()
    return Rows(frame[["hhid"]].to_numpy(), chosen, {"price": prices}, np.array(brands))


def _by_task(frame: Any, n_alternatives: int) -> dict[str, np.ndarray]:
    return {str(name): cells.to_numpy().reshape(-1, n_alternatives) for name, cells in frame.items()}


PANELS = {
    "camera": Source(
        "bayesm",
        "camera.RData",
        "19fe395c988930b87c4951bb50e498209f85a6e5e707b9ee322c4139e5c5ea86",
        _camera,
        "Allenby, Brazell, Howell and Rossi (2014)",
        "a survey on digital cameras; the alternative whose attributes are all 0 is 'none of these'",
    ),
    "electricity": Source(
        "mlogit",
        "Electricity.rda",
        "100ef289e7ba045457e29727091c45e5bc8b75cbbf61b833676a4b3faf59178d",
        _electricity,
        "Huber and Train (2000) and Revelt and Train (2001)",
        "a survey on electricity suppliers; time-of-day and seasonal offers have a price of 0, but are not free",
    ),
    "cars_us": Source(
        "logitr",
        "cars_us.rda",
        "8f70332846f3f7b31d54ec52e464d448dc5a028dcfe11c924e4b6583bd292047",
        _cars_us,
        "Helveston et al. (2015)",
        "a survey of car buyers in the United States, without its survey weights",
    ),
    "yogurt": Source(
        "logitr",
        "yogurt.rda",
        "095e9c3d77ee021164636799181f6336f6e0964de1fec27c0230873c20df7137",
        _yogurt,
        "Jain, Vilcassim and Chintagunta (1994)",
        "households' purchases of four brands of yogurt",
    ),
    "margarine": Source(
        "bayesm",
        "margarine.rda",
        "2df9b70bff9800e90d061d7089444d7a30218a69910f0615cda1db27a72f69b6",
        _margarine,
        "Allenby and Rossi (1991)",
        "households' purchases of ten margarines",
    ),
}
