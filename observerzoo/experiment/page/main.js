// The experiment's timeline (Bhardwaj 2013, section 2.5).

"use strict";

/** The subject that the address names, or the only one, or else the one who is chosen. */
async function findSubject() {
  const address = new URL(location.href);
  const asked =
    address.searchParams.get("subject") ?? window.jatos?.urlQueryParameters.subject ?? null;
  const only = asked === null && SETTINGS.subjects.length === 1;
  const subject =
    SETTINGS.subjects.find(({ label }) => only || label === asked) ?? (await chooseSubject(asked));
  address.searchParams.set("subject", subject.label);
  history.replaceState(null, "", address);
  return subject;
}

/** @param {Subject} subject */
function loadSchedule({ key }) {
  return new Promise((onload, reject) => {
    const onerror = () => reject(new Error("The schedule could not be loaded."));
    document.head.append(element("script", { src: `schedules/${key}.js`, onload, onerror }));
  });
}

/**
 * @param {() => boolean} condition
 * @param {Timeline} timeline
 */
function when(condition, ...timeline) {
  return { conditional_function: condition, timeline };
}

/**
 * @param {() => boolean} condition
 * @param {Timeline} timeline
 */
function asLongAs(condition, ...timeline) {
  return { ...when(condition, ...timeline), loop_function: condition };
}

/** @param {Progress} progress */
function timelineOf(progress) {
  const calibration = new Calibration(progress.subject, progress.trials);
  const calibrated = () => calibration.holdsFor(progress.next.session_number);
  /** @type {Promise<number> | undefined} */
  let frame;
  const show = (/** @type {(progress: Progress) => Message} */ screen, on_finish = () => {}) => ({
    type: MessagePlugin,
    message: () => screen(progress),
    on_start: () => {
      progress.paused = true;
    },
    on_finish,
  });
  // A browser may refuse, and the experiment does as well in a window.
  const fillScreen = () => void document.documentElement.requestFullscreen?.().catch(() => {});
  const calibrate = asLongAs(
    () => !calibrated(),
    when(
      () => !progress.paused,
      show(
        () => ({
          title: "The window has changed",
          body: ["So we measure the screen again."],
          proceed: "Continue",
        }),
        fillScreen,
      ),
    ),
    calibration.chinrest(() => progress.next.session_number),
    when(
      () => !calibrated(),
      show(
        () => ({
          title: "Please measure again",
          body: [calibration.problem()],
          proceed: "Continue",
        }),
        fillScreen,
      ),
    ),
  );
  const begin = show(getReady, () => {
    progress.paused = false;
    frame = undefined; // The window may have moved to a screen with another rate.
  });
  const search = {
    type: SearchPlugin,
    /** @returns {SearchOptions} */
    options: () => ({
      trial: progress.next,
      pixelsPerDegree: calibration.scale.pixelsPerDegree,
      frame: () => {
        frame ??= measureFrame();
        return frame;
      },
      onDisplay: () => progress.noteDisplay(),
      onAnswer: (timed) => progress.add(timed, calibration.scale),
    }),
    on_finish: () => {
      if (progress.finished && !SETTINGS.served && !window.jatos) progress.download();
    },
  };
  const blockStarts = () => !sameBlock(progress.last, progress.next);
  const sessionStarts = () => progress.last?.session_number !== progress.next.session_number;
  return [
    when(
      () => !progress.finished,
      show(() => welcome(progress, calibrated()), fillScreen),
    ),
    asLongAs(
      () => !progress.finished,
      calibrate,
      when(sessionStarts, show(instructions)),
      when(() => progress.paused || blockStarts(), begin),
      search,
      when(
        () =>
          !progress.finished &&
          (progress.last.break_ms > 0 || (blockStarts() && !progress.last.practice)),
        show(rest),
      ),
    ),
    {
      ...show(farewell, () => window.jatos?.endStudy()),
      on_start: () => void document.exitFullscreen?.().catch(() => {}),
    },
  ];
}

async function main() {
  document.documentElement.style.setProperty("--grey", GREY);
  const library = window.jatos;
  if (library) await new Promise((resolve) => library.onLoad(() => resolve(undefined)));
  const subject = await findSubject();
  await loadSchedule(subject);
  const exported = () => (library ? new Jatos(subject, library) : new Browser(subject));
  const progress = new Progress(subject, SETTINGS.served ? new Server(subject) : exported());
  await progress.open();
  await jsPsychModule.initJsPsych().run(timelineOf(progress));
}

main().catch((error) => {
  const body = [String(error.message), "Reload the page to go on from the last saved answer."];
  showMessage(openDialog(), { title: "The experiment has stopped", body });
  throw error;
});
