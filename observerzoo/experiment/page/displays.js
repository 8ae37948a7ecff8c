// Drawing displays, pixel for pixel on the screen. A test holds them equal to those of displays.py.

"use strict";

const GREY = `rgb(${SETTINGS.grey} ${SETTINGS.grey} ${SETTINGS.grey})`;

/** @param {HTMLCanvasElement} canvas */
function penOf(canvas) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));
}

/**
 * A canvas that reaches this many degrees to each side of its centre.
 * @param {{x: number, y: number}} extent
 * @param {number} pixelsPerDegree
 */
function blankCanvas(extent, pixelsPerDegree) {
  const [width, height] = [extent.x, extent.y].map((half) => 2 * Math.ceil(half * pixelsPerDegree));
  const canvas = element("canvas", { width, height });
  canvas.style.width = `${width / devicePixelRatio}px`;
  canvas.style.height = `${height / devicePixelRatio}px`;
  return canvas;
}

/**
 * How far the items reach from fixation, in degrees.
 * @param {Item[]} items
 */
function extentOf(items) {
  const furthest = (/** @type {"x" | "y"} */ axis) =>
    items.reduce((most, item) => Math.max(most, Math.abs(item[axis])), 0) + SETTINGS.gabor.reach;
  return { x: furthest("x"), y: furthest("y") };
}

/**
 * Gabor patches, exp(−(x² + y²) / 2σ²) cos(2π f (x cos θ − y sin θ)), with y up.
 * @param {Item[]} items
 * @param {number} pixelsPerDegree
 */
function drawItems(items, pixelsPerDegree) {
  const { sd, cycles, reach } = SETTINGS.gabor;
  const canvas = blankCanvas(extentOf(items), pixelsPerDegree);
  const { width, height } = canvas;
  const contrast = new Float32Array(width * height);
  const radius = Math.floor(reach * pixelsPerDegree);
  for (const item of items) {
    const [cos, sin] = [Math.cos, Math.sin].map((project) => project((item.tilt * Math.PI) / 180));
    const [across, down] = [
      width / 2 + item.x * pixelsPerDegree,
      height / 2 - item.y * pixelsPerDegree,
    ];
    for (let row = Math.round(down) - radius; row < Math.round(down) + radius; row++) {
      for (
        let column = Math.round(across) - radius;
        column < Math.round(across) + radius;
        column++
      ) {
        const x = (column + 0.5 - across) / pixelsPerDegree;
        const y = (down - row - 0.5) / pixelsPerDegree;
        const envelope = Math.exp(-(x * x + y * y) / (2 * sd * sd));
        contrast[row * width + column] +=
          envelope * Math.cos(2 * Math.PI * cycles * (x * cos - y * sin));
      }
    }
  }
  const image = new ImageData(width, height);
  const { data } = image;
  for (let pixel = 0; pixel < contrast.length; pixel++) {
    data[4 * pixel] =
      data[4 * pixel + 1] =
      data[4 * pixel + 2] =
        SETTINGS.grey + 127 * contrast[pixel];
    data[4 * pixel + 3] = 255;
  }
  penOf(canvas).putImageData(image, 0, 0);
  return canvas;
}

/** The part of the screen on which one trial is shown, with its display drawn ahead of time. */
class Stage {
  /**
   * @param {Item[]} items
   * @param {number} pixelsPerDegree
   */
  constructor(items, pixelsPerDegree) {
    this.items = items;
    this.pixelsPerDegree = pixelsPerDegree;
    this.display = drawItems(items, pixelsPerDegree);
    this.canvas = blankCanvas(extentOf(items), pixelsPerDegree);
    this.pen = penOf(this.canvas);
    this.pen.translate(this.canvas.width / 2, this.canvas.height / 2);
    this.stroke = 2 * Math.max(1, Math.round(0.025 * pixelsPerDegree));
  }

  showCross(colour = "black") {
    const { width, height } = this.canvas;
    this.pen.fillStyle = GREY;
    this.pen.fillRect(-width / 2, -height / 2, width, height);
    this.#cross(colour);
  }

  showDisplay() {
    this.pen.drawImage(this.display, -this.display.width / 2, -this.display.height / 2);
    this.#cross("black");
  }

  circleTargets() {
    const { pen, pixelsPerDegree } = this;
    Object.assign(pen, { strokeStyle: "blue", lineWidth: this.stroke });
    for (const { x, y } of this.items.filter((item) => item.tilt === 0)) {
      pen.beginPath();
      pen.arc(
        x * pixelsPerDegree,
        -y * pixelsPerDegree,
        3 * SETTINGS.gabor.sd * pixelsPerDegree,
        0,
        2 * Math.PI,
      );
      pen.stroke();
    }
  }

  /** @param {string} colour */
  #cross(colour) {
    const arm = Math.round(0.2 * this.pixelsPerDegree);
    this.pen.fillStyle = colour;
    this.pen.fillRect(-arm, -this.stroke / 2, 2 * arm, this.stroke);
    this.pen.fillRect(-this.stroke / 2, -arm, this.stroke, 2 * arm);
  }
}
