"""The page in real Chromium, played by an observer that sees only pixels."""

import base64
import io
import re
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage, stats
from typer.testing import CliRunner

import observerzoo as oz
from observerzoo.cli import app
from observerzoo.experiment.displays import draw_display
from observerzoo.experiment.site import Site, export_site

CARD_MM, CARD_PIXELS = 85.6, 250  # As the chinrest starts.
EYE = Path(__file__).with_name("eye.js")
HEADLESS_HZ = 60
PAUSED, DONE = "The experiment is paused", "That was the last trial. Thank you!"


def pixels_per_degree(distance_cm, card_pixels=CARD_PIXELS):
    return card_pixels / CARD_MM * 10 * distance_cm * np.tan(np.radians(1))


def patches(grey, centre, scale):
    """Each patch's degrees right and up from `centre` (in pixels), and clockwise from vertical."""
    rows, columns = np.indices(grey.shape) + 0.5
    x, y = (columns - centre[0]) / scale, (centre[1] - rows) / scale
    contrast = np.where(np.hypot(x, y) > 0.5, grey - 128.0, 0)  # Without the cross.
    energy = contrast**2
    blobs, _ = ndimage.label(ndimage.uniform_filter(energy, round(0.5 * scale)) > 20)
    found = []
    for box in ndimage.find_objects(blobs):
        right, down = (ndimage.gaussian_filter(contrast[box], 1.2, o) for o in ((0, 1), (1, 0)))
        # Stripes turned clockwise on the screen have a gradient that is turned from right to down.
        tilt = np.degrees(np.angle(np.sum((right + 1j * down) ** 2))) / 2
        found.append([*(np.average(axis[box], weights=energy[box]) for axis in (x, y)), tilt])
    return np.array(found)


def assert_shows(found, trial):
    planned = np.array([trial.filter(regex=rf"^{axis}\d+$").dropna() for axis in "xys"], float).T
    assert len(found) == len(planned)
    nearest = np.linalg.norm(planned[:, None, :2] - found[:, :2], axis=2).argmin(axis=1)
    np.testing.assert_allclose(found[nearest, :2], planned[:, :2], atol=0.03)
    np.testing.assert_allclose(found[nearest, 2], planned[:, 2], atol=0.2)


class Player:
    """Bayes' rule for independent distractors of SD 15°, on what it sees plus noise."""

    def __init__(self, context, address, noise=4.0):
        self.page, self.noise = context.new_page(), noise
        self.page.add_init_script(path=EYE)
        self.page.goto(address)
        self.random = np.random.default_rng(0)
        self.scale = pixels_per_degree(50)
        self.found, self.frames, self.responses, self.titles = [], [], [], []

    def look(self):
        """Go through any messages to the next display. None at a message that stays."""
        while "title" in (seen := self.page.evaluate("watch()")):
            self.titles.append(seen["title"])
            if seen["title"] in (PAUSED, DONE):
                return None
            measuring = "First we measure" in self.page.inner_text("body")
            self.page.click("#proceed")
            if measuring or seen["title"].startswith("Session"):
                self.page.click("#end_resize_phase")
        return seen

    def play(self, trials=10**6, meanwhile=lambda: None):
        for _ in range(trials):
            if (seen := self.look()) is None:
                return
            meanwhile()
            grey = np.frombuffer(base64.b64decode(seen["grey"]), np.uint8)
            centre = (1366 / 2 - seen["box"]["x"], 768 / 2 - seen["box"]["y"])
            found = patches(grey.reshape(-1, seen["width"]), centre, self.scale)
            x = self.random.normal(found[:, 2], self.noise)
            ratios = stats.norm.pdf(x, 0, self.noise) / stats.norm.pdf(
                x, 0, np.hypot(self.noise, 15)
            )
            self.found.append(found)
            self.frames.append(seen["frames"])
            self.responses.append(int(ratios.mean() > 1))
            self.page.keyboard.press("fj"[self.responses[-1]])

    def download(self, path):
        with self.page.expect_download() as download:
            self.page.click("#download")
        download.value.save_as(path)
        return pd.read_csv(path)


def assert_saved(saved, folder, player, name="subject_001.csv"):
    schedule = pd.read_csv(folder / name).head(len(player.responses))
    pd.testing.assert_frame_equal(saved[schedule.columns], schedule, check_dtype=False)
    assert saved["response"].tolist() == player.responses


def test_an_observer_is_recovered_through_a_reload_and_a_restart(design, serve, browser, tmp_path):
    folder = design(blocks=2, block_trials=80, practice_trials=2, demo_trials=2)
    server = serve(folder, "--distance", "50")
    player = Player(browser(), server.address)
    path = folder / "responses/subject_001.csv"

    player.play(20)
    assert player.look()  # A display that is left unanswered.
    assert len(pd.read_csv(path)) == 20
    player.page.reload()
    player.play(20)
    player.play(1, meanwhile=server.kill)
    player.play()
    assert "server is not answering" in player.page.inner_text("dialog")
    assert len(pd.read_csv(path)) == 40
    assert_saved(player.download(tmp_path / "rescued.csv"), folder, player)
    server.start()
    player.page.wait_for_selector("dialog", state="detached")
    player.play()

    saved = pd.read_csv(path)
    assert len(saved) == 164
    assert_saved(saved, folder, player)
    for found, (_, trial) in zip(player.found, saved.iterrows(), strict=True):
        assert_shows(found, trial)
    assert saved.index[saved["interrupted"] == 1].tolist() == [20]
    assert player.titles == [
        *("Welcome, subject 1", "Is there a vertical pattern?", "Demonstration", "Practice"),
        *("Block 1 of 2", "Welcome back, subject 1", "Block 1 of 2", PAUSED, "Block 1 of 2"),
        *("Take a break", "Block 2 of 2", DONE),
    ]
    # A busy computer drops frames, so a display may run long, but it is never short.
    frames = saved["shown_ms"] * HEADLESS_HZ / 1000
    np.testing.assert_allclose(frames, frames.round(), atol=0.1)
    assert (saved["shown_ms"] >= 50 - saved["frame_ms"] / 2).all()
    assert (player.frames <= frames.round()).all()
    assert (3, 3) in zip(player.frames, frames.round(), strict=True)

    _, verb, data, _, model, *_ = shlex.split(player.page.inner_text("code"))
    fit = oz.fit(data, model, method="mle", progress=False)
    assert (verb, fit.table["n_trials"].item()) == ("fit", 160)
    noise = fit.parameters["mean_precision"].item() ** -0.5
    assert noise == pytest.approx(player.noise, abs=1.2)  # Three SDs of the estimate over seeds.


def test_two_subjects_can_run_at_once_but_not_one_twice(design, serve, browser):
    folder = design(subjects=2, rho=(0, 1), block_trials=2)
    server = serve(folder, "--distance", "50")
    one, two = (Player(browser(), f"{server.address}?subject={subject}") for subject in "12")
    one.play(1)
    two.play(1)
    twin = Player(browser(), f"{server.address}?subject=1")
    twin.play()
    assert "open in another tab" in twin.page.inner_text("dialog")
    two.play()

    one.page.close()
    twin.page.click("text=Try again")
    twin.page.wait_for_selector("dialog", state="detached")
    twin.responses = one.responses
    twin.play()
    assert "Session 1 is complete" in twin.titles
    for player, name in ((twin, "subject_001.csv"), (two, "subject_002.csv")):
        assert len(player.responses) == 4
        assert_saved(pd.read_csv(folder / "responses" / name), folder, player, name)
    saved = pd.read_csv(folder / "responses/subject_002.csv")
    last = saved[saved["rho"] == pd.read_csv(folder / "subject_001.csv")["rho"].iloc[-1]]
    score = (last["response"] == last["target_present"]).mean()
    assert f"this session scored {score:.0%}." in twin.page.inner_text("body")


def test_an_answer_outlives_both_the_server_and_its_tab(design, serve, browser):
    folder = design()
    server, profile = serve(folder, "--distance", "50"), browser()
    first = Player(profile, server.address)
    first.play(meanwhile=server.kill)
    first.page.close()
    server.start()
    second = Player(profile, server.address)
    second.responses = first.responses
    second.play()
    assert (len(second.found), len(second.responses)) == (3, 4)
    assert_saved(pd.read_csv(folder / "responses/subject_001.csv"), folder, second)


# The page's patience is made a hundredth as long, and every reply takes longer than that.
SLOW = """
const later = setTimeout;
window.setTimeout = (action, ms) => later(action, ms >= 10000 ? ms / 100 : ms);
window.WebSocket = class extends WebSocket {
  set onmessage(receive) { super.onmessage = (event) => later(() => receive(event), 150); }
};
"""


def test_a_server_that_is_always_slow_is_waited_for(design, serve, browser):
    folder = design(block_trials=2)
    server, profile = serve(folder, "--distance", "50"), browser()
    profile.add_init_script(SLOW)
    player = Player(profile, server.address)
    while DONE not in player.titles:
        player.page.wait_for_selector("dialog", state="detached")
        player.play()
    assert_saved(pd.read_csv(folder / "responses/subject_001.csv"), folder, player)


def exported(folder, jspsych, distance_cm=50):
    site = Site(folder, served=False, jspsych=jspsych, distance_cm=distance_cm)
    export_site(site, folder.parent / "site")
    return (folder.parent / "site/index.html").as_uri()


def test_check_reports_a_display_that_ran_long(design, browser, jspsych, tmp_path):
    player = Player(browser(), exported(design(), jspsych))
    for stall_ms in (0, 0, 200, 0):
        player.play(1, meanwhile=partial(player.page.evaluate, f"stallMs = {stall_ms}"))
    saved = player.download(tmp_path / "saved.csv")
    assert saved["shown_ms"].iloc[3] > 180
    printed = CliRunner().invoke(app, ["check", str(tmp_path / "saved.csv")]).output
    assert re.search(r"ran long, .*: subject 1 trials? [\d, ]*4", " ".join(printed.split()))


def screenshot(page):
    return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), float)


def test_the_chinrest_sets_the_size_on_a_dense_screen(design, browser, jspsych):
    folder = design({"stimulus_ms": 10**6}, set_size=6)
    page = browser(density=2).new_page()
    page.add_init_script(path=EYE)
    page.goto(exported(folder, jspsych, distance_cm=None))
    page.click("#proceed")

    def measure(blind_spot):
        """Widen the card by 100 pixels, and lose the ball this many to the left of the square."""
        corner = page.locator("#jspsych-resize-handle").bounding_box()
        page.mouse.move(corner["x"] + 9, corner["y"] + 9)
        page.mouse.down()
        page.mouse.move(corner["x"] + 59, corner["y"] + 9)
        page.mouse.up()
        page.click("#end_resize_phase")
        for _ in range(3):
            page.evaluate(
                """(gap) => {
                  const space = () => ["keydown", "keyup"].map(
                    (type) => document.body.dispatchEvent(new KeyboardEvent(type, { key: " " })));
                  const [ball, square] = document.querySelector("#svgDiv").children;
                  space();
                  ball.style.left = `${parseFloat(square.style.left) - gap}px`;
                  space();
                }""",
                blind_spot,
            )
        page.click("#distance-report #proceed")

    measure(150)
    assert "You seem to be 15 cm from the screen" in page.inner_text("body")
    page.click("#proceed")
    measure(540)
    page.click("text=Continue")
    page.click("text=Begin")
    card = CARD_PIXELS + 100
    scale = 2 * pixels_per_degree(540 / card * CARD_MM / 10 / np.tan(np.radians(13.5)), card)
    page.wait_for_function("window.showing")
    screen = screenshot(page)[..., 0]
    trial = pd.read_csv(folder / "subject_001.csv").iloc[0]
    assert_shows(patches(screen, (1366, 768), scale), trial)
    picture = np.asarray(draw_display(trial, scale), float)
    half = len(picture) // 2
    same = screen[768 - half : 768 + half, 1366 - half : 1366 + half]
    np.testing.assert_allclose(same, picture, atol=2)


def test_feedback_is_coloured_and_a_review_circles_the_target(design, browser, jspsych):
    folder = design({"review_ms": 1}, practice_trials=4)
    player = Player(browser(), exported(folder, jspsych))
    trials = pd.read_csv(folder / "subject_001.csv").head(4)
    for key, (_, trial) in zip("jjff", trials.iterrows(), strict=True):
        assert player.look()
        # The page's clock stands still while the screenshots are taken.
        player.page.evaluate("window.due = []; sleep = () => new Promise((go) => due.push(go)); 0")
        player.page.keyboard.press(key)
        right = trial["target_present"] == (key == "j")
        assert screenshot(player.page)[384, 683].tolist() == [255 * (not right), 255 * right, 0]
        player.page.evaluate("due.pop()()")
        screen = screenshot(player.page)
        rows, columns = np.nonzero(screen[..., 2] - screen[..., 0] > 128)
        assert bool(len(rows)) == trial["target_present"]
        if len(rows):
            target = next(i for i in "1234" if trial[f"s{i}"] == 0)
            place = np.array([columns.mean() - 682.5, 383.5 - rows.mean()]) / player.scale
            np.testing.assert_allclose(place, [trial[f"x{target}"], trial[f"y{target}"]], atol=0.05)
        player.page.evaluate("seen.length = 0; due.pop()()")


def test_an_export_needs_no_network_and_saves_a_download(design, browser, jspsych, tmp_path):
    folder, label = design(subjects=2), '=<b>Zoë</b>, "../1"'
    path = folder / "subject_002.csv"
    pd.read_csv(path).assign(subject=label).to_csv(path, index=False)
    profile, requests = browser(), []
    profile.on("request", lambda request: requests.append(request.url))
    player = Player(profile, exported(folder, jspsych))
    player.page.select_option("select", index=2)
    player.play(2)
    twin = Player(profile, player.page.url)
    assert "open in another tab" in twin.page.inner_text("dialog")
    twin.page.close()
    assert player.look()
    player.page.reload()
    with player.page.expect_download() as download:
        player.play()
    assert f"Welcome back, subject {label}" in player.titles
    assert download.value.suggested_filename == "subject_002.csv"
    download.value.save_as(tmp_path / "downloads/subject_002.csv")
    again = player.download(tmp_path / "downloads/subject_002 (1).csv")
    assert set(again["subject"]) == {f"'{label}"}
    table = oz.read_trials(tmp_path / "downloads").table
    assert (set(table["subject"]), table["response"].tolist()) == ({label}, player.responses)
    assert {address.partition(":")[0] for address in requests} <= {"file", "data", "blob"}


# The calls of jatos.js that the page uses. Each loading has a result of its own, as in JATOS.
JATOS = """
const load = localStorage.length ? `result ${Date.now()}` : "result 0";
const save = async (text) => {
  localStorage.setItem(load, text);
  if (window.loseReply) throw new Error("The row arrived, but the reply did not.");
};
window.jatos = {
  urlQueryParameters: { subject: "2" },
  onLoad: (callback) => setTimeout(callback),
  submitResultData: save,
  appendResultData: (text) => save(localStorage.getItem(load) + text),
  endStudy: () => { document.title = "ended"; },
};
"""


def test_an_export_saves_to_jatos_through_lost_replies(design, browser, jspsych, tmp_path):
    address = exported(design(subjects=2, block_trials=6), jspsych)
    (tmp_path / "site/jatos.js").write_text(JATOS)
    player = Player(browser(), address)

    def lose_replies():
        player.page.evaluate("window.loseReply = true")

    player.play(1)
    player.play(meanwhile=lose_replies)
    player.page.evaluate("window.loseReply = false")
    player.page.wait_for_selector("dialog", state="detached")
    player.play(1)
    player.play(meanwhile=lose_replies)
    player.page.reload()
    player.play()
    player.page.click("text=Finish")
    assert player.page.title() == "ended"
    stored = player.page.evaluate("({ ...localStorage })")
    results = [stored[name] for name in sorted(stored) if name.startswith("result")]
    assert [result.count("\n") - 1 for result in results] == [4, 3]  # One row is in both.
    (tmp_path / "jatos_results.txt").write_text("\n".join(results))
    table = oz.read_trials(tmp_path / "jatos_results.txt").table
    assert (set(table["subject"]), table["response"].tolist()) == ({"2"}, player.responses)
