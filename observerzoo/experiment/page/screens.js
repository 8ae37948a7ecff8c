// All that the subject reads.

"use strict";

const percent = new Intl.NumberFormat("en", { style: "percent" }).format;
const count = new Intl.NumberFormat("en").format;

/**
 * Asks which subject this is.
 * @param {string | null} unknown a label that was asked for, and is not in the design
 */
async function chooseSubject(unknown) {
  const options = SETTINGS.subjects.map(({ label }) => element("option", {}, label));
  const choice = element(
    "select",
    { ariaLabel: "Subject" },
    element("option", {}, "Choose…"),
    ...options,
  );
  const body = [
    unknown === null
      ? "Choose the subject that you were given."
      : `There is no subject ${unknown}.`,
    choice,
  ];
  const dialog = openDialog();
  while (choice.selectedIndex < 1)
    await showMessage(dialog, { title: "Who is taking part?", body, proceed: "Continue" });
  dialog.remove();
  return SETTINGS.subjects[choice.selectedIndex - 1];
}

/**
 * @param {Progress} progress
 * @param {boolean} calibrated
 * @returns {Message}
 */
function welcome({ subject, answers, trials }, calibrated) {
  const body = answers.length
    ? [
        `You have done ${count(answers.length)} of ${count(trials.length)} trials, and go on from there.`,
      ]
    : [
        `You will look for a vertical pattern among tilted ones, in ${count(trials.length)} short trials. You can stop at any time, and come back to the same place.`,
      ];
  if (!calibrated)
    body.push(
      "First we measure the screen. Have a bank card or a ruler at hand, and sit as you will sit throughout.",
    );
  return {
    title: `Welcome${answers.length ? " back" : ""}, subject ${subject.label}`,
    body,
    proceed: "Start",
  };
}

/**
 * @param {Progress} progress
 * @returns {Message}
 */
function instructions({ next }) {
  const figure = (/** @type {string} */ caption, /** @type {number[]} */ tilts) => {
    const items = tilts.map((tilt, index) => ({ x: 2 * index - tilts.length + 1, y: 0, tilt }));
    return element(
      "figure",
      {},
      drawItems(items, 60 * devicePixelRatio),
      element("figcaption", {}, caption),
    );
  };
  const key = (/** @type {string} */ name) => element("kbd", {}, name.toUpperCase());
  const targets =
    (next.n_targets ?? 1) > 1
      ? `${next.n_targets} of the patterns are targets`
      : "one of the patterns is the target";
  return {
    title: "Is there a vertical pattern?",
    body: [
      `Keep your eyes on the cross. Striped patterns will flash around it. On half of the trials, ${targets}: exactly vertical.`,
      element(
        "div",
        { className: "examples" },
        figure("The target", [0]),
        figure("Not targets", [-20, 8, 30]),
      ),
      element(
        "p",
        {},
        "Press ",
        key(KEYS.present),
        " if a target was present, and ",
        key(KEYS.absent),
        " if it was absent.",
      ),
      "The cross turns green if you were right, and red if not. The task is hard, so guess when you are unsure. Accuracy matters, and speed does not.",
    ],
    proceed: "Continue",
  };
}

/**
 * Before a block, or before going on with one.
 * @param {Progress} progress
 * @returns {Message}
 */
function getReady({ trials, answers, next }) {
  const left = trials.slice(answers.length).filter((trial) => sameBlock(trial, next)).length;
  const sessions = new Set(trials.map((trial) => trial.session_number)).size;
  const blocks = trials.findLast(
    (trial) => trial.session_number === next.session_number,
  )?.block_number;
  const block =
    { demo: "Demonstration", practice: "Practice" }[next.stage] ??
    `Block ${next.block_number} of ${blocks}`;
  const body = [`${count(left)} ${left === 1 ? "trial" : "trials"} to go. ${REMINDER}`];
  if (next.review_ms)
    body.push("After each answer you see the patterns again, with a circle around any target.");
  body.push(
    "Keep your distance from the screen, put your fingers on the keys, and press the space bar.",
  );
  return {
    title: sessions > 1 ? `${block}, session ${next.session_number} of ${sessions}` : block,
    body,
    proceed: "Begin",
  };
}

/**
 * How the block that has just ended went, for this subject and for others.
 * @param {Progress} progress
 */
function scores({ trials, answers, last, others }) {
  const block = answers.flatMap(({ response }, index) =>
    sameBlock(trials[index], last) ? [response === trials[index].target_present] : [],
  );
  const lines = [
    `You were right on ${percent(block.filter(Boolean).length / block.length)} of the last block's trials.`,
  ];
  if (others.length)
    lines.push(
      `Others who finished this session scored ${others.map((share) => percent(share)).join(", ")}.`,
    );
  return lines;
}

/**
 * A break, or the end of a session that is not the last.
 * @param {Progress} progress
 * @returns {Message}
 */
function rest(progress) {
  const { last, next } = progress;
  const message = {
    title: "Take a break",
    body: scores(progress),
    proceed: "Continue",
    waitMs: last.break_ms,
  };
  if (last.session_number === next.session_number) return message;
  const later =
    "You can close this tab, and open the same address in this browser for the next session.";
  const file = SETTINGS.served || window.jatos ? [] : [progress.downloadButton()];
  const body = [...message.body, later, ...file];
  return {
    ...message,
    title: `Session ${last.session_number} is complete`,
    body,
    proceed: "Start the next now",
  };
}

/**
 * @param {Progress} progress
 * @returns {Message}
 */
function farewell(progress) {
  const title = "That was the last trial. Thank you!";
  const body = scores(progress);
  if (window.jatos) return { title, body: [...body, "Your answers are saved."], proceed: "Finish" };
  const command = element("code", {}, progress.subject.fit);
  if (SETTINGS.served)
    return {
      title,
      body: [...body, "Your answers are saved. This fits an observer to them:", command],
    };
  const keep = `Your answers are in the download ${progress.subject.file}. Send it to the experimenter, or fit an observer to it:`;
  return { title, body: [...body, keep, command, progress.downloadButton()] };
}
