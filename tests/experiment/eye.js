// Runs in the page for the tests. It looks at the canvas on every frame, and knows no schedule.

"use strict";

window.seen = [];
window.stallMs = 0;
let showing;

function look() {
  requestAnimationFrame(look);
  const canvas = document.querySelector(".stage canvas");
  const pixels = canvas?.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
  let striped = false;
  for (let at = 2; at < pixels?.length && !striped; at += 4) striped = pixels[at] > 200;
  if (striped && !showing) {
    const grey = new Uint8Array(pixels.length / 4).map((_, at) => pixels[4 * at]);
    const box = canvas.getBoundingClientRect();
    showing = { grey: grey.toBase64(), width: canvas.width, box: box.toJSON(), frames: 0 };
    window.seen.push(showing);
  }
  // A planted hitch, as when the computer is busy.
  const end = performance.now() + (striped ? window.stallMs : 0);
  while (performance.now() < end);
  if (striped) showing.frames++;
  else showing = undefined;
  window.showing = striped;
}
requestAnimationFrame(look);

/** The next display that has come and gone, or the title of the message that is in the way. */
window.watch = async () => {
  for (;;) {
    if (window.seen.length && !window.showing) return window.seen.shift();
    const title = document.querySelector("dialog h1") ?? document.querySelector("h1");
    if (title) return { title: title.textContent };
    await new Promise(requestAnimationFrame);
  }
};
