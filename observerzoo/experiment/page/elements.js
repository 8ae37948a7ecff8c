// Building the page. Text goes in as text nodes alone, so a label can never become markup.

"use strict";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[NoInfer<Tag>]>} properties
 * @param {(string | Node)[]} children
 */
function element(tag, properties, ...children) {
  const node = document.createElement(tag);
  Object.assign(node, properties);
  node.append(...children);
  return node;
}

/** @param {number} milliseconds */
function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** @param {Message} message */
function contents({ title, body }) {
  const parts = body.map((part) => (typeof part === "string" ? element("p", {}, part) : part));
  return [element("h1", {}, title), ...parts];
}

/**
 * Shows a message in `holder` until its button is pressed.
 * @param {HTMLElement} holder
 * @param {Message} message
 */
async function showMessage(holder, message) {
  holder.replaceChildren(...contents(message));
  if (!message.proceed) return new Promise(() => {});
  const button = holder.appendChild(element("button", { id: "proceed", disabled: true }));
  const end = performance.now() + (message.waitMs ?? 0);
  for (let left = message.waitMs ?? 0; left > 0; left = end - performance.now()) {
    button.textContent = `Rest for ${Math.ceil(left / 1000)} s`;
    await sleep(left % 1000 || 1000);
  }
  Object.assign(button, { textContent: message.proceed, disabled: false }).focus();
  await new Promise((resolve) => button.addEventListener("click", resolve));
}

/** A dialog over the experiment, which only its `remove` takes away. */
function openDialog() {
  const dialog = document.body.appendChild(element("dialog", {}));
  dialog.addEventListener("close", () => dialog.isConnected && dialog.showModal());
  dialog.showModal();
  return dialog;
}

/** The jsPsych plugin for a screen of text. */
class MessagePlugin {
  static info = {
    name: "message",
    version: "1",
    parameters: { message: { type: jsPsychModule.ParameterType.FUNCTION } },
    data: {},
  };

  /**
   * @param {HTMLElement} display
   * @param {{message: () => Message}} trial
   */
  async trial(display, { message }) {
    await showMessage(display.appendChild(element("div", { className: "card" })), message());
  }
}
