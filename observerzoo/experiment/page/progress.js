// One subject's way through their schedule. The next trial is always the first without an answer.

"use strict";

const QUIET_TRIES = 2; // After a reload, the old page's claim takes a moment to lapse.
const RETRY_MS = 700;

/** @param {Cell[]} row */
function trialOf(row) {
  const cells = Object.fromEntries(SCHEDULE.columns.map((name, index) => [name, row[index]]));
  const shown = SCHEDULE.columns.filter((name) => /^s\d+$/.test(name) && cells[name] !== null);
  const items = shown.map((s) => ({
    x: cells[`x${s.slice(1)}`],
    y: cells[`y${s.slice(1)}`],
    tilt: cells[s],
  }));
  return /** @type {Trial} */ ({ ...cells, items });
}

/** A version 4 UUID. `crypto.randomUUID` is missing where there is no HTTPS. */
function uuid() {
  const digits = crypto.getRandomValues(new Uint8Array(36));
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, (_, at) =>
    (digits[at] % 16).toString(16),
  );
}

/**
 * @param {Trial | undefined} one
 * @param {Trial | undefined} other
 */
function sameBlock(one, other) {
  const place = /** @type {const} */ (["session_number", "stage", "block_number"]);
  return place.every((name) => one?.[name] === other?.[name]);
}

class Progress {
  /** @type {Answer[]} */
  answers = [];
  /** @type {number[]} Other subjects' shares correct in the block that has just ended. */
  others = [];
  /** Whether anything but a trial has been on the screen since the last one. */
  paused = true;

  /**
   * @param {Subject} subject
   * @param {Destination} destination
   */
  constructor(subject, destination) {
    this.subject = subject;
    this.destination = destination;
    this.trials = SCHEDULE.data.map(trialOf);
    this.lastShown = `observerzoo/${subject.key}/shown`;
  }

  get finished() {
    return this.answers.length >= this.trials.length;
  }

  get next() {
    return this.trials[this.answers.length];
  }

  get last() {
    return this.trials[this.answers.length - 1];
  }

  async open() {
    this.answers = await this.#persist(() => this.destination.open());
    this.seenBefore = localStorage.getItem(this.lastShown) === String(this.answers.length);
  }

  noteDisplay() {
    localStorage.setItem(this.lastShown, String(this.answers.length));
  }

  /**
   * Does not return until the answer is saved.
   * @param {Timed} timed
   * @param {Scale} scale
   */
  async add(timed, scale) {
    const round = (/** @type {number} */ value) => Math.round(100 * value) / 100;
    this.answers.push({
      response: timed.response,
      rt_ms: Math.max(0, Math.round(timed.rt_ms)),
      shown_ms: round(timed.shown_ms),
      frame_ms: round(timed.frame_ms),
      pixels_per_degree: round(scale.pixelsPerDegree),
      distance_cm: round(scale.distanceCm),
      interrupted: Number(this.seenBefore),
      answer_uuid: uuid(),
    });
    this.seenBefore = false;
    this.others = await this.#persist(() => this.destination.save(this.answers));
  }

  download() {
    const href = URL.createObjectURL(
      new Blob([csvHeader(), csvRows(this.answers)], { type: "text/csv" }),
    );
    element("a", { href, download: this.subject.file }).click();
  }

  downloadButton() {
    return element(
      "button",
      { id: "download", onclick: () => this.download() },
      "Download the answers",
    );
  }

  /**
   * Tries until it succeeds. Meanwhile the page says what is wrong, and offers the answers.
   * @template Result
   * @param {() => Promise<Result>} action
   */
  async #persist(action) {
    let dialog;
    let shown = "";
    const start = performance.now();
    for (let tries = 1; ; tries++) {
      try {
        const result = await action();
        dialog?.remove();
        return result;
      } catch (error) {
        if (tries > QUIET_TRIES || performance.now() - start >= PATIENCE_MS) {
          const { message } = /** @type {Error} */ (error);
          const kept = "Your answers so far are kept, and you can also take them as a file.";
          const body = this.answers.length ? [message, kept, this.downloadButton()] : [message];
          const title = "The experiment is paused";
          dialog ??= openDialog();
          this.paused = true;
          if (error instanceof Refusal)
            await showMessage(dialog, { title, body, proceed: "Try again" });
          else if (message !== shown) {
            dialog.replaceChildren(
              ...contents({
                title,
                body: body.toSpliced(1, 0, "This page then goes on by itself."),
              }),
            );
          }
          shown = message;
        }
        await sleep(RETRY_MS);
      }
    }
  }
}
