// The size of a degree on this screen, from jsPsych's virtual chinrest.

"use strict";

const FEWEST_PIXELS_PER_CYCLE = 4;

/** Lasts through a reload, but not into another tab, session, zoom or pixel density. */
class Calibration {
  /**
   * @param {Subject} subject
   * @param {Trial[]} trials
   */
  constructor(subject, trials) {
    this.name = `observerzoo/${subject.key}/scale`;
    /** @type {Scale} */
    this.scale = JSON.parse(sessionStorage.getItem(this.name) ?? "{}");
    this.extent = extentOf(trials.flatMap((trial) => trial.items));
  }

  /** @param {number} session */
  holdsFor(session) {
    return (
      this.scale.session === session &&
      this.scale.pixelRatio === devicePixelRatio &&
      !this.problem()
    );
  }

  /** Why the displays cannot be shown at the measured scale, if they cannot. */
  problem() {
    const { distanceCm, pixelsPerDegree, pixelRatio } = this.scale;
    const [nearest, furthest] = SETTINGS.distancesCm;
    if (!(distanceCm >= nearest && distanceCm <= furthest)) {
      return `You seem to be ${Math.round(distanceCm)} cm from the screen. Sit at about arm's length.`;
    }
    if (pixelsPerDegree < FEWEST_PIXELS_PER_CYCLE * SETTINGS.gabor.cycles) {
      return "The patterns would be too fine for this screen. Sit further away, and match the card with care.";
    }
    const side = (2 * pixelsPerDegree) / pixelRatio;
    if (side * this.extent.x > innerWidth || side * this.extent.y > innerHeight) {
      return "The patterns would not fit in this window. Make it larger, or sit closer.";
    }
    return "";
  }

  /**
   * The jsPsych trial that measures it.
   * @param {() => number} session
   */
  chinrest(session) {
    return {
      type: jsPsychVirtualChinrest,
      blindspot_reps: SETTINGS.distanceCm === null ? 3 : 0,
      on_finish: (
        /** @type {{item_width_px: number, item_width_mm: number, view_dist_mm: number}} */ found,
      ) => {
        const distanceCm = SETTINGS.distanceCm ?? found.view_dist_mm / 10;
        const pixelsPerCm = (10 * devicePixelRatio * found.item_width_px) / found.item_width_mm;
        const pixelsPerDegree = pixelsPerCm * distanceCm * Math.tan(Math.PI / 180);
        this.scale = {
          pixelsPerDegree,
          distanceCm,
          pixelRatio: devicePixelRatio,
          session: session(),
        };
        sessionStorage.setItem(this.name, JSON.stringify(this.scale));
      },
    };
  }
}
