// Where answers go: our server, JATOS, or this browser until they are downloaded.

"use strict";

/** A reason for not going on that waiting will not cure, so the subject must ask to try again. */
class Refusal extends Error {}

const ELSEWHERE =
  "This subject is open in another tab or on another computer. Carry on there, or close it.";
const MOVED_ON =
  "The saved answers are not the ones that this page has. Download these, then reload the page.";
const PATIENCE_MS = 10_000;

/** Answers in this browser's storage. */
class Stored {
  /** @param {string} name */
  constructor(name) {
    this.name = `observerzoo/${name}`;
  }

  /** @returns {{first: number, answers: Answer[]}} */
  read() {
    /** @type {[number, Cell[][]]} */
    const [first, rows] = JSON.parse(localStorage.getItem(this.name) ?? "[0, []]");
    const named = rows.map((row) =>
      Object.fromEntries(SETTINGS.answerColumns.map((name, i) => [name, row[i]])),
    );
    return { first, answers: /** @type {Answer[]} */ (/** @type {unknown} */ (named)) };
  }

  /**
   * Keeps the answers from the trial `first` on.
   * @param {Answer[]} answers
   */
  write(answers, first = 0) {
    const rows = answers
      .slice(first)
      .map((answer) => SETTINGS.answerColumns.map((name) => answer[name]));
    try {
      localStorage.setItem(this.name, JSON.stringify([first, rows]));
    } catch {
      throw new Refusal("This browser's storage is full or switched off.");
    }
  }

  clear() {
    localStorage.removeItem(this.name);
  }
}

/**
 * Whether `answers` go on from `saved`, by the last answer or by none.
 * @param {Answer[]} answers
 * @param {Answer[]} saved
 */
function continues(answers, saved) {
  const same = saved.every((answer, trial) => answer.answer_uuid === answers[trial]?.answer_uuid);
  return same && answers.length - saved.length <= 1;
}

/**
 * The server of `observerzoo experiment`, whose messages server.py describes. An answer that it
 * has not acknowledged waits in the browser, for this page or the next.
 * @implements {Destination}
 */
class Server {
  /** @type {WebSocket | undefined} */
  #socket;
  #patienceMs = PATIENCE_MS;

  /** @param {Subject} subject */
  constructor(subject) {
    this.address = new URL(`answers/${subject.key}`, location.href.replace(/^http/, "ws"));
    this.unsent = new Stored(`${subject.key}/unsent`);
  }

  async open() {
    const saved = await this.#connect();
    const { first, answers } = this.unsent.read();
    if (first === saved.length && answers.length) {
      await this.#ask({ trial: first, answer: answers[0] });
      saved.push(answers[0]);
    }
    this.unsent.clear();
    return saved;
  }

  /** @param {Answer[]} answers */
  async save(answers) {
    const trial = answers.length - 1;
    this.unsent.write(answers, trial);
    let needed = true;
    if (this.#socket?.readyState !== WebSocket.OPEN) {
      const saved = await this.#connect();
      if (!continues(answers, saved)) {
        this.#socket?.close();
        throw new Refusal(MOVED_ON);
      }
      needed = saved.length === trial; // Or else only the acknowledgement was lost.
    }
    const others = needed ? (await this.#ask({ trial, answer: answers[trial] })).others : [];
    this.unsent.clear();
    return others;
  }

  async #connect() {
    this.#socket = new WebSocket(this.address);
    return (await this.#ask()).answers;
  }

  /**
   * The server's next message, after sending it this one.
   * @param {{trial: number, answer: Answer}} [message]
   * @returns {Promise<{answers: Answer[], others: number[]}>}
   */
  async #ask(message) {
    const socket = /** @type {WebSocket} */ (this.#socket);
    if (message) socket.send(JSON.stringify(message));
    let timer = 0;
    const reply = await new Promise((resolve) => {
      socket.onmessage = (event) => resolve(JSON.parse(event.data));
      socket.onclose = () => resolve(undefined);
      timer = setTimeout(() => {
        this.#patienceMs *= 2; // Or a slow server would be given up on every time.
        resolve(undefined);
      }, this.#patienceMs);
    });
    clearTimeout(timer);
    if (reply && !reply.problem) return reply;
    socket.close();
    if (reply) throw new Refusal(reply.problem === "elsewhere" ? ELSEWHERE : reply.problem);
    throw new Error("The server is not answering. Start it again with the same command.");
  }
}

/**
 * This browser's storage, from which the subject downloads a file.
 * @implements {Destination}
 */
class Browser {
  #claimed = false;
  #begun = false;

  /** @param {Subject} subject */
  constructor(subject) {
    this.stored = new Stored(`${subject.key}/answers`);
    // Not a Web Lock, which a host without HTTPS cannot take.
    this.tabs = new BroadcastChannel(this.stored.name);
    this.tabs.addEventListener("message", ({ data }) => {
      if (data === "anyone?" && this.#claimed) this.tabs.postMessage("taken");
      // A busy tab has replied after this one stopped waiting, so this one asks again.
      if (data === "taken" && this.#claimed && !this.#begun) location.reload();
    });
  }

  async open() {
    const taken = await new Promise((resolve) => {
      this.tabs.onmessage = ({ data }) => data === "taken" && resolve(true);
      this.tabs.postMessage("anyone?");
      setTimeout(resolve, 300);
    });
    if (taken) throw new Refusal(ELSEWHERE);
    this.#claimed = true;
    return this.stored.read().answers;
  }

  /** @param {Answer[]} answers */
  async save(answers) {
    // A tab that the browser had put to sleep did not say that the subject was taken.
    if (!continues(answers, this.stored.read().answers)) throw new Refusal(MOVED_ON);
    this.stored.write(answers);
    this.#begun = true;
    return /** @type {number[]} */ ([]);
  }
}

/**
 * JATOS, which keeps a result for each loading of the page and gives none back. So the browser
 * remembers the answers, and how many of them JATOS has acknowledged.
 */
class Jatos extends Browser {
  #first = 0;
  #inStep = false;

  /**
   * @param {Subject} subject
   * @param {NonNullable<typeof jatos>} library
   */
  constructor(subject, library) {
    super(subject);
    this.acknowledged = `${this.stored.name}/acknowledged`;
    this.library = library;
    library.httpRetry = 0; // Its own second try could append a row twice.
  }

  /** @override */
  async open() {
    const answers = await super.open();
    this.#first = Number(localStorage.getItem(this.acknowledged));
    if (this.#first < answers.length) await this.#send(answers);
    return answers;
  }

  /**
   * @override
   * @param {Answer[]} answers
   */
  async save(answers) {
    const others = await super.save(answers);
    await this.#send(answers);
    return others;
  }

  /** @param {Answer[]} answers */
  async #send(answers) {
    const append = this.#inStep;
    this.#inStep = false;
    try {
      // After a failure, nobody knows whether the row arrived, so the whole result is replaced.
      if (append) await this.library.appendResultData(csvRows(answers, answers.length - 1));
      else await this.library.submitResultData(csvHeader() + csvRows(answers, this.#first));
    } catch {
      throw new Error("The server is not answering. Check your connection.");
    }
    this.#inStep = true;
    localStorage.setItem(this.acknowledged, String(answers.length));
  }
}

/** @param {Cell[]} cells */
function csvLine(cells) {
  const quoted = cells.map((cell) =>
    String(cell ?? "").replace(/^.*[",\r\n].*$/s, (text) => `"${text.replaceAll('"', '""')}"`),
  );
  return `${quoted.join(",")}\n`;
}

function csvHeader() {
  return csvLine([...SCHEDULE.columns, ...SETTINGS.answerColumns]);
}

/**
 * The schedule's rows from the trial `first` on, each with its answer.
 * @param {Answer[]} answers
 */
function csvRows(answers, first = 0) {
  const row = (/** @type {Answer} */ answer, /** @type {number} */ index) =>
    csvLine([
      ...SCHEDULE.data[first + index],
      ...SETTINGS.answerColumns.map((name) => answer[name]),
    ]);
  return answers.slice(first).map(row).join("");
}
