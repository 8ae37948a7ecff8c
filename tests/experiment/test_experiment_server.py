"""The server's guards, its files, and the export."""

import asyncio
import json
import shutil
import uuid
from http.client import HTTPConnection

import pandas as pd
import pytest
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect
from typer.testing import CliRunner

from observerzoo.cli import app
from observerzoo.data import make_schedule, read_trials, write_schedule
from observerzoo.errors import InputError
from observerzoo.experiment.responses import Responses
from observerzoo.experiment.schedule_files import MEASURES, read_schedules


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def answer(**changes):
    usual = {"response": 1, "interrupted": 0, "answer_uuid": str(uuid.uuid4())}
    return dict.fromkeys(MEASURES, 50) | usual | changes


def test_the_server_gives_and_takes_only_what_belongs_to_its_page(design, serve):
    folder = design()
    server, key = serve(folder), read_schedules(folder)[0].key
    assert server.address.startswith("http://127.0.0.1:")

    def status(path, method="GET", **headers):
        connection = HTTPConnection("127.0.0.1", server.port)
        connection.request(method, path, headers=headers)
        return connection.getresponse().status

    async def talk(*messages, origin=server.address[:-1], key=key):
        headers = {"Origin": origin} if origin else {}
        address = f"ws://127.0.0.1:{server.port}/answers/{key}"
        socket = await websocket_connect(HTTPRequest(address, headers=headers))
        reply = await socket.read_message()
        for message in messages:
            socket.write_message(message if isinstance(message, str) else json.dumps(message))
            reply = await socket.read_message()
        socket.close()
        while reply and await socket.read_message():
            pass
        return reply and json.loads(reply)

    first = {"trial": 0, "answer": answer()}
    for origin in ("http://elsewhere.test", "http://127.0.0.1:1", "null", None):
        with pytest.raises(HTTPClientError, match="403"):
            asyncio.run(talk(first, origin=origin))
    assert "another design" in asyncio.run(talk(key="0"))["problem"]
    wrong = [{"response": 2}, {"response": True}, {"rt_ms": "=1+1"}, {"rt_ms": float("nan")}]
    wrong += [{"answer_uuid": "../x"}, {"subject": "2"}, {"rt_ms": 10**400}]
    for message in (
        "{",
        "[]",
        first | {"trial": 1},
        *(first | {"answer": answer(**w)} for w in wrong),
    ):
        assert "problem" in asyncio.run(talk(message)), message
    assert asyncio.run(talk(json.dumps(first) + " " * 2000)) is None
    assert list(folder.glob("responses/*.csv")) == []

    assert "not the next trial" in asyncio.run(talk(first, first))["problem"]
    assert asyncio.run(talk()) == {"answers": [first["answer"]]}
    assert status("/") == status(f"/schedules/{key}.js", Host=f"localhost:{server.port}") == 200
    assert status("/", Host="elsewhere.test") == 403
    assert status("/", "POST") == 405
    for path in ("/subject_001.csv", "/responses/subject_001.csv", "/../server.py", "/lib/"):
        assert status(path) == 404

    with pytest.raises(InputError, match="being served already"):
        run("experiment", folder, "--port", 0, "--no-browser")
    other = shutil.copytree(folder, folder.with_name("other"))
    with pytest.raises(InputError, match="another --port"):
        run("experiment", other, "--port", server.port, "--no-browser")


def test_answers_are_never_joined_to_another_schedule(design):
    folder = design(rho=1 / 3, set_size=(2, 4))
    (schedule,) = read_schedules(folder)
    responses = Responses(schedule)
    responses.add(answer())
    with pytest.raises(InputError, match="has been run"):
        write_schedule(make_schedule(subjects=1, seed=1), folder, overwrite=True)

    # Opened in a European spreadsheet, and saved.
    saved = pd.read_csv(responses.path)
    saved.to_csv(responses.path, sep=";", decimal=",", float_format="%.9g", index=False)
    responses.read()
    responses.add(answer(response=0))
    assert read_trials(folder / "responses").table["response"].tolist() == [1, 0]

    for changed in (saved.assign(s1=1.5), saved.assign(note="tired"), saved.assign(response=None)):
        changed.to_csv(responses.path, index=False)
        with pytest.raises(InputError, match="does not follow the schedule"):
            responses.read()
    responses.path.unlink()
    responses.read()
    assert responses.answers == []


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda table: table.drop(columns="x2"), "one column each for 'x2'"),
        (lambda table: table.assign(y1=None), "'y1', row 2.*no place"),
        (lambda table: table.assign(stimulus_ms="brief"), "'stimulus_ms', row 2.*not a number"),
        (lambda table: table.assign(break_ms=-1), "'break_ms', row 2"),
        (lambda table: table.assign(review_ms="2,000"), "'review_ms', row 2.*thousands"),
        (lambda table: table.assign(break_ms="30.000"), "'break_ms', row 2.*thousands"),
        (lambda table: table.assign(subject=1), "both for subject '1'"),
        (lambda table: table.assign(subject=[2, 2, 3, 2]), "row 4.*not the file's subject"),
        (lambda table: table.assign(response=1), "already has 'response'"),
        (lambda table: table.assign(rho=2), "not a correlation"),
        (lambda table: table.head(0), "no rows"),
    ],
)
def test_a_schedule_that_cannot_be_run_is_refused(design, edit, message):
    path = design(subjects=2) / "subject_002.csv"
    edit(pd.read_csv(path)).to_csv(path, index=False)
    with pytest.raises(InputError, match=message):
        read_schedules(path.parent)


def test_empty_rows_do_not_make_it_another_schedule(design):
    folder = design()
    (schedule,) = read_schedules(folder)
    schedule.path.write_text(schedule.path.read_text().replace("\n", "\n,,\n\n", 2))
    assert read_schedules(folder)[0].key == schedule.key


def test_an_export_replaces_only_an_export(design, tmp_path):
    folder, site = design(), tmp_path / "site"
    for _ in range(2):
        assert "index.html" in run("experiment", folder, "--export", site)
    assert not [p for p in site.rglob("*.*") if str(tmp_path).encode() in p.read_bytes()]
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match=r"already has 'index\.html'"):
        run("experiment", folder, "--export", tmp_path)
    with pytest.raises(InputError, match="holds no schedule"):
        run("experiment", site, "--export", tmp_path)


def test_the_quick_design_takes_five_minutes(tmp_path):
    assert "observerzoo experiment" in run("design", "--quick", "--out", tmp_path / "one")
    (schedule,) = read_schedules(tmp_path / "one")
    waiting = schedule.table.filter(like="_ms").to_numpy().sum() / 1000
    answering, reading = 0.7 * len(schedule.table), 75
    assert waiting + answering + reading == pytest.approx(300, abs=30)
    run("design", "--subjects", 2, "--quick", "--block-trials", 40, "--out", tmp_path / "two")
    assert [len(schedule.table) for schedule in read_schedules(tmp_path / "two")] == [48, 48]


def test_a_second_copy_counts_once_and_a_second_run_is_doubted(design, tmp_path):
    (schedule,) = read_schedules(design())
    for person in ("ann", "bo"):
        responses = Responses(schedule)
        for response in (0, 1, 1, 0):
            responses.add(answer(response=response))
        responses.path.rename(tmp_path / f"{person}.csv")
    pd.read_csv(tmp_path / "ann.csv").head(3).to_csv(tmp_path / "ann (1).csv", index=False)
    assert read_trials(tmp_path / "ann*.csv").table["response"].tolist() == [0, 1, 1, 0]
    with pytest.raises(InputError, match=r"Subject '1' ran the same schedule more than once.*bo"):
        read_trials(tmp_path)
    pd.read_csv(tmp_path / "bo.csv").assign(subject=2).to_csv(tmp_path / "bo.csv", index=False)
    assert len(read_trials(tmp_path).table) == 8
