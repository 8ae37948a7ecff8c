// One trial: fixation, the display for a whole number of frames, the answer, feedback and review.

"use strict";

const KEYS = { absent: "f", present: "j" };
const REMINDER = `${KEYS.absent.toUpperCase()}: target absent. ${KEYS.present.toUpperCase()}: target present.`;
// No screen is slower. A browser that is drops frames, and its displays must count as long.
const LONGEST_FRAME_MS = 1000 / 30;

/** @returns {Promise<number>} the time of the next frame, in which what is drawn now will appear */
function nextFrame() {
  return new Promise(requestAnimationFrame);
}

/** The time between frames. A mean, as browsers round their clocks, but not over dropped frames. */
async function measureFrame() {
  const times = [await nextFrame()];
  while (times.length <= 30) times.push(await nextFrame());
  const gaps = times.slice(1).map((time, index) => time - times[index]);
  const single = gaps.toSorted((a, b) => a - b)[Math.floor(gaps.length / 4)];
  const usual = gaps.filter((gap) => Math.abs(gap - single) <= single / 2);
  return Math.min(usual.reduce((sum, gap) => sum + gap) / usual.length, LONGEST_FRAME_MS);
}

/**
 * Waits from the frame at `start` for the whole number of frames that is nearest to `duration`.
 * It goes by the clock, so a frame that is dropped on the way does not make the wait longer.
 * @param {number} start
 * @param {number} duration
 * @param {number} frame
 */
async function waitFrames(start, duration, frame) {
  const end = start + (Math.max(1, Math.round(duration / frame)) - 0.5) * frame;
  let now = start;
  while (now < end) now = await nextFrame();
  return now;
}

let lastHidden = 0;
document.addEventListener("visibilitychange", () => {
  lastHidden = performance.now();
});

/**
 * @typedef {object} SearchOptions
 * @property {Trial} trial
 * @property {number} pixelsPerDegree
 * @property {() => Promise<number>} frame the time between frames
 * @property {() => void} onDisplay called just before the display
 * @property {(timed: Timed) => Promise<void>} onAnswer the trial does not end before this has
 */

/** The jsPsych plugin for a trial. */
class SearchPlugin {
  static info = {
    name: "search",
    version: "1",
    parameters: { options: { type: jsPsychModule.ParameterType.FUNCTION } },
    data: {},
  };

  /** @param {JsPsych} jsPsych */
  constructor(jsPsych) {
    this.jsPsych = jsPsych;
  }

  /**
   * @param {HTMLElement} display
   * @param {{options: () => SearchOptions}} parameters
   */
  async trial(display, parameters) {
    const { trial, pixelsPerDegree, frame, onDisplay, onAnswer } = parameters.options();
    const stage = new Stage(trial.items, pixelsPerDegree);
    stage.showCross();
    const reminder = element("p", {}, trial.practice ? REMINDER : "");
    display.append(element("div", { className: "stage" }, stage.canvas, reminder));

    const frameMs = await frame();
    let start;
    do {
      // Whoever comes back from another window gets a whole fixation.
      start = await nextFrame();
      await waitFrames(start, trial.fixation_ms - frameMs, frameMs);
    } while (lastHidden > start);
    onDisplay();

    const onset = await nextFrame();
    stage.showDisplay();
    const pressed = this.#keyPress();
    const offset = await waitFrames(onset, trial.stimulus_ms, frameMs);
    stage.showCross();
    const { response, time } = await pressed;

    stage.showCross(response === trial.target_present ? "lime" : "red");
    const saved = onAnswer({
      response,
      rt_ms: time - onset,
      shown_ms: offset - onset,
      frame_ms: frameMs,
    });
    await sleep(trial.feedback_ms);
    if (trial.review_ms) {
      stage.showDisplay();
      if (trial.target_present) stage.circleTargets();
      reminder.textContent = trial.target_present
        ? "A circle marks a target."
        : "There was no target.";
      await sleep(trial.review_ms);
    }
    await saved;
  }

  /** @returns {Promise<{response: number, time: number}>} */
  #keyPress() {
    return new Promise((resolve) => {
      this.jsPsych.pluginAPI.getKeyboardResponse({
        valid_responses: Object.values(KEYS),
        callback_function: (/** @type {{key: string}} */ { key }) =>
          resolve({
            response: Number(key.toLowerCase() === KEYS.present),
            time: performance.now(),
          }),
      });
    });
  }
}
