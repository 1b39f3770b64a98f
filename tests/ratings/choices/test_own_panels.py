import numpy as np
import pandas as pd
import pytest

from mocrb import InputError
from mocrb.ratings import load_panel

LONG = """user,task,chosen,price,time
bo,1,1,5,30
ada,10,0,4,10
bo,1,0,3,40
ada,9,1,2,50
ada,10,1,1,60
ada,9,0,9,20
"""
# Each task's person, then each alternative's attributes and whether it is chosen.
TASKS = [
    ("ada", [(2, 50, True), (9, 20, False)]),
    ("ada", [(1, 60, True), (4, 10, False)]),
    ("bo", [(3, 40, False), (5, 30, True)]),
]
WIDE = "id,{},choice\nada,2,9,50,20,{}\nbo,5,3,30,40,{}\nada,4,1,10,60,{}\n"
MODES = "price_car,price_bus,time_car,time_bus"
PLACES = "price_A,price_B,time_A,time_B"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text)
        return load_panel(tmp_path / "t.csv", **options)

    return read


def tasks_of(panel):
    rows = [(*values, chosen) for values, chosen in zip(panel.values.tolist(), panel.chosen.tolist(), strict=True)]
    ends = zip(panel.users, panel.start[:-1], panel.start[1:], strict=True)
    return [(panel.user_ids[user], sorted(rows[start:end])) for user, start, end in ends]


def chosen_first(n_tasks=40):
    tasks, place = np.indices((n_tasks, 3)).reshape(2, -1)
    prices = np.random.default_rng(0).integers(10, 99, len(tasks))
    return pd.DataFrame({"user": tasks // 5, "task": tasks, "chosen": place == 0, "price": prices}), place


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LONG, {}),
        (LONG.replace("user,task,chosen", "respID,obsID,Choice"), {}),
        (
            LONG.replace("user,task,chosen", "who,trip,took"),
            {"user_column": "who", "task_column": "trip", "chosen_column": "took"},
        ),
        (LONG.partition("\n")[2], {"column_names": ["id", "chid", "choice", "price", "time"]}),
        ("Travel survey\n\n" + LONG.replace(",", ";").replace("price", "PRICE").replace("\nbo", "\n\nbo"), {}),
        (LONG.replace("a,10", "a,Q10").replace("a,9", "a,Q9").replace("o,1", "o,Q1"), {}),
        (WIDE.format(PLACES, *"AAB"), {}),
        (WIDE.format(PLACES, *"112"), {}),
        (WIDE.format("price.A,price.B,time.A,time.B", "Option A", "a", "2.0"), {}),
        (WIDE.format("PRICEA,PRICEB,TIMEA,TIMEB", *"AAB"), {}),
        (WIDE.format("price1,price2,time1,time2", "choice1", "choice1", "choice2"), {}),
        (WIDE.format("price_alt1,price_alt2,time_alt1,time_alt2", *"112"), {}),
        (WIDE.format("A_price,B_price,A_time,B_time", *"112"), {}),
        (WIDE.format(PLACES, *"110"), {"alternatives": ["A=1", "B=0"]}),
        (WIDE.format("price0,price1,time0,time1", *"001"), {}),
        (WIDE.format(MODES, "car", "Car", "bus"), {}),
        (WIDE.format("car_price,red_bus_price,car_time,red_bus_time", "car", "car", "Red bus"), {}),
        (WIDE.format(MODES, *"221"), {"alternatives": ["bus", "car"]}),
        (WIDE.format(PLACES, "1,0", "1,0", "0,1").replace("choice", "chosen_A,chosen_B"), {}),
        (WIDE.format(f"{PLACES},price_paid,q1,q2,q3", *(f"{each},7,8,9,{each}" for each in "112")), {}),
    ],
)
def test_every_spelling_gives_the_same_tasks(read, text, options):
    panel = read(text, **options)
    assert panel.attributes == ("price", "time") and tasks_of(panel) == TASKS


@pytest.mark.parametrize("marks", [("yes", "no"), ("TRUE", "FALSE"), (True, False), (1.0, None)])
def test_spellings_of_chosen(marks):
    frame = pd.DataFrame({"user": 1, "task": 1, "chosen": marks, "price": [8, 3], "wifi": ["no", "Yes"]})
    assert tasks_of(load_panel(frame)) == [("1", [(3, 1, False), (8, 0, True)])]


@pytest.mark.parametrize("seed", range(4))
def test_long_and_wide_forms_agree_in_any_order_of_rows(seed):
    rng, labels = np.random.default_rng(seed), ["car", "bus", "train"] if seed % 2 else ["A", "B", "C"]
    long = pd.MultiIndex.from_product([range(12), range(11), labels], names=["user", "task", "alt"]).to_frame(False)
    long = long.assign(
        price=rng.integers(1, 4, 396), seat=rng.choice(["soft", "hard"], 396), chosen=rng.random(396) < 0.3
    )
    long = long.sample(frac=0.8, random_state=seed)
    wide = long.pivot(index=["user", "task"], columns="alt", values=["price", "seat"]).sample(frac=1, random_state=seed)
    wide.columns = wide.columns.map("_".join)
    wide["choice"] = long[long.chosen].groupby(["user", "task"]).alt.agg("|".join)
    expected = {}
    for row in long.itertuples():
        expected.setdefault((str(row.user), row.task), []).append(
            (row.price, row.seat == "hard", row.seat == "soft", row.chosen)
        )
    panels = [load_panel(each) for each in (long, long.sort_index(), wide)]
    assert tasks_of(panels[0]) == [(user, sorted(rows)) for (user, _), rows in sorted(expected.items())]
    assert len({each.checksum for each in panels}) == 1
    assert panels[0].item_ids == (("bus", "car", "train") if seed % 2 else ())


def test_dates_order_the_tasks_and_other_ids_keep_the_order_of_the_rows(read):
    dated = "user,task,date,chosen,price\nx,1,2024-03-01,1,1\nx,1,,0,2\nx,2,2024-02-01,1,3\nx,2,2024-02-01,0,4\n"
    assert read(dated).values.ravel().tolist() == [3, 4, 1, 2]
    assert read("user,task,chosen,price\nx,z,1,3\nx,z,0,4\nx,a,1,1\nx,a,0,2\n").values.ravel().tolist() == [3, 4, 1, 2]


def test_categories_are_sorted_and_a_brand_is_an_item_unless_it_repeats(read):
    text = "user,task,chosen,brand,size\nx,1,1,Sony,2\nx,1,0,Canon,1\nx,2,1,Sony,1\nx,2,0,{},2\n"
    panel = read(text.format("Sony"), categories=["size"])
    assert panel.attributes == ("brand=Canon", "brand=Sony", "size=1", "size=2") and panel.items is None
    assert tasks_of(panel)[0] == ("x", [(0, 1, 0, 1, True), (1, 0, 1, 0, False)])
    assert read(text.format("SONY."), categories=["brand"]).attributes == ("brand=Canon", "brand=Sony", "size")
    panel = read(text.format("Agfa"))
    assert panel.attributes == ("size",) and panel.item_ids == ("Agfa", "Canon", "Sony")
    assert panel.items.tolist() == [1, 2, 0, 2] and panel.chosen.tolist() == [False, True, False, True]


def test_wide_form_with_gaps(read):
    header = "id,fare_car,fare_bus,fare_air,wifi_bus,wifi_air,av_car,income,choice\n"
    panel = read(header + "x,1,2,3,1,0,0,9,air\nx,4,,6,,1,1,9,0\nx,7,8,9,0,0,1,9,car|bus\n", no_choice=[0])
    assert [rows for _, rows in tasks_of(panel)] == [
        [(2, 1, False), (3, 0, True)],
        [(4, 0, False), (6, 1, False)],
        [(7, 0, True), (8, 0, True), (9, 0, False)],
    ]
    assert {"tasks with no choice: 1", "tasks with several choices: 1"} < set(panel.notes)
    assert any(each.startswith("ignored: income") for each in panel.notes)


def test_columns_that_are_labels_alone(read):
    panel = read("hhid,choice,tub,stick\n1,2,5,3\n1,1,4,6\n", alternatives=["tub", "stick"])
    assert panel.item_ids == ("stick", "tub") and panel.values[panel.chosen].ravel().tolist() == [3, 4]


def test_places_ids_and_traits_reach_no_agent():
    frame, place = chosen_first()
    extra = {"alt": place + 1, "shown": np.array([*"ABC"])[place], "line": range(0, 240, 2), "age": frame.user + 20}
    extra |= {"offer_id": place * 7, "item": [f"offer {row:03}" for row in range(120)]}
    panel = load_panel(frame.assign(**extra))
    assert panel.checksum == load_panel(frame[::-1]).checksum and panel.attributes == ("price",)
    assert panel.chosen[::3].mean() < 0.5
    assert [each.split()[1] for each in panel.notes if each.startswith("ignored")] == list(extra)
    assert load_panel(frame.assign(**extra), item_column="alt", attributes=["price"]).item_ids == ("1", "2", "3")


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("paid", [35, 0, 0]),
        ("paid", [35, None, None]),
        ("rank", [1, 2, 3]),
        ("state", ["b", "a", "c"]),
        ("item", [1, 2, 3]),
    ],
)
def test_a_column_that_gives_the_choice_away_stops_the_load(name, cells):
    frame, _ = chosen_first()
    leaky = frame.assign(**{name: cells * 40})
    with pytest.raises(InputError, match=rf"'{name}' gives the choice away.*--ignore-columns {name} .*load_panel\("):
        load_panel(leaky)
    assert load_panel(leaky, ignore_columns=[name]).checksum == load_panel(frame).checksum


def test_a_column_is_kept_if_it_is_listed_or_fails_once_or_the_table_is_small():
    frame = chosen_first()[0].assign(stars=[5, 3, 4] * 40)
    once = frame.assign(stars=[2, *frame.stars[1:]])
    for panel in (load_panel(frame, attributes=["price", "stars"]), load_panel(once), load_panel(frame[:30])):
        assert panel.attributes == ("price", "stars")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LONG.replace("3,40", ",40"), "row 3 under the header, column 'price': '' is a missing attribute"),
        (LONG.replace("3,40", "3x,40"), "row 3 .*'3x' is no plain number.*--categories price"),
        (LONG.replace("\nada,9,1", "\n\nada,9,maybe"), "row 5 .*'maybe' is not 1 or 0"),
        (LONG.replace("ada,9,1", "ada,9,"), "row 4 .*'' is not 1 or 0"),
        (LONG.replace("ada,9,1", ",9,1"), "row 4 .*is no user's id"),
        (LONG.replace("time", "item").replace("40", "30"), "row 3 .*'30' is twice in one task"),
        (LONG.replace("task", "trip"), "no task column.*--task-column"),
        (LONG.replace("chosen", "took"), "no chosen column.*--chosen-column"),
        ("user,task,chosen,price\nx,1,1,5\nx,1,1,6\n", "'chosen' is the same within every task"),
        ("user,task,chosen,age\nx,1,1,5\nx,1,0,5\n", "no attribute that differs"),
        ("user,task,chosen,price,av\nx,1,0,5,1\nx,1,1,6,0\n", "row 2 .*'av'.*not on offer"),
        (WIDE.format(PLACES, *"ACB"), "row 2 .*'C' names none of the alternatives A, B"),
        (WIDE.format(PLACES, 1, -1, 2), "row 2 .*'-1' names none"),
        (WIDE.format(MODES, *"112"), r"(?s)'1' \(and 2 more\) names none.*--alternatives"),
        (WIDE.format(PLACES, *"AAB").replace("30,40", "30,"), "row 2 .*column 'time_B': '' is a missing"),
        (WIDE.format(PLACES, *"AAB").replace("4,1,10,60", "4,,10,"), "row 3 .*column 'price_B': '' is a missing"),
        ("id,task,a1,a2,choice\nx,1,1,2,1\nx,2,1,2,1\nx,3,1,2,1\nx,2,1,2,1\n", "row 4 .*task in an earlier row"),
    ],
)
def test_bad_input_names_its_place(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_limits_name_their_cause():
    frame, _ = chosen_first(400)
    with pytest.raises(InputError, match="1,201 attributes is past the limit of 64, and 'remark' makes 1,200"):
        load_panel(frame.assign(remark=[f"text {row}" for row in range(1200)]))
    with pytest.raises(InputError, match="from 'x63' on are past the limit of 64"):
        load_panel(frame[:6].join(pd.DataFrame(np.arange(420).reshape(6, 70)).add_prefix("x")))
    with pytest.raises(InputError, match=r"column 'task'.*limit of 1,000 alternatives"):
        load_panel(frame.assign(user=1, task=1))
    with pytest.raises(InputError, match="1,001 alternatives in the columns of 'price'"):
        load_panel(pd.DataFrame([{"user": 1, "choice": 1} | {f"price{each}": each for each in range(1, 1002)}]))
