// What the page's scripts share, and what they are given: for the type check alone.

interface Subject {
  label: string;
  key: string;
  file: string;
  fit: string;
}

interface Settings {
  served: boolean;
  distanceCm: number | null;
  distancesCm: [number, number];
  answerColumns: (keyof Answer)[];
  gabor: { sd: number; cycles: number; reach: number };
  grey: number;
  subjects: Subject[];
}

type Cell = string | number | null;

interface Schedule {
  columns: string[];
  data: Cell[][];
}

/** A Gabor patch: degrees right and up from fixation, and degrees clockwise from vertical. */
interface Item {
  x: number;
  y: number;
  tilt: number;
}

interface Trial {
  session_number: number;
  block_number: number;
  stage: string;
  practice: number;
  target_present: number;
  n_targets?: number;
  fixation_ms: number;
  stimulus_ms: number;
  feedback_ms: number;
  review_ms: number;
  break_ms: number;
  items: Item[];
}

interface Timed {
  response: number;
  rt_ms: number;
  shown_ms: number;
  frame_ms: number;
}

interface Answer extends Timed {
  pixels_per_degree: number;
  distance_cm: number;
  interrupted: number;
  answer_uuid: string;
}

/** A calibration. Pixels are the screen's own, of which `pixelRatio` make one of CSS. */
interface Scale {
  pixelsPerDegree: number;
  distanceCm: number;
  pixelRatio: number;
  session: number;
}

/** Where answers go. */
interface Destination {
  /** Claims the subject, and gives the answers so far. */
  open(): Promise<Answer[]>;
  /** Saves the last of `answers`, and gives other subjects' scores if it ends a block. */
  save(answers: Answer[]): Promise<number[]>;
}

interface Message {
  title: string;
  body: (string | Node)[];
  /** The label of the button that goes on. Without one, the message stays. */
  proceed?: string;
  waitMs?: number;
}

type JsPsych = import("jspsych").JsPsych;
type Timeline = Extract<Parameters<JsPsych["run"]>[0], unknown[]>;

declare var SETTINGS: Settings;
declare var SCHEDULE: Schedule;
declare var jsPsychModule: typeof import("jspsych");
declare var jsPsychVirtualChinrest: typeof import("@jspsych/plugin-virtual-chinrest").default;
declare var jatos:
  | undefined
  | {
      httpRetry: number;
      urlQueryParameters: Record<string, string | undefined>;
      onLoad(callback: () => void): void;
      submitResultData(text: string): PromiseLike<void>;
      appendResultData(text: string): PromiseLike<void>;
      endStudy(): void;
    };
