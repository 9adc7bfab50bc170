// The half of panel.py that runs in the page.

const TEXT = "textarea, input";
const SUPPRESS = "data-lm-suppress-shortcuts";

function keepKeys(panel, signal) {
  // A click on anything in the panel must leave the focus there, or the next letter is a notebook command.
  panel.tabIndex = -1;
  const claim = () => panel.contains(document.activeElement) || panel.focus({ preventScroll: true });
  panel.addEventListener("pointerup", claim, { signal });

  // On the window, to be ahead of JupyterLab. It heeds the attribute on the focused element, not on a parent.
  // The next key takes the last one's mark away: a timer can run after that key, and Ctrl+S would not save.
  let marked = null;
  window.addEventListener("keydown", (event) => {
    marked?.removeAttribute(SUPPRESS);
    if (!panel.contains(event.target)) return;
    const command = event.ctrlKey || event.metaKey;
    if (command && event.key === "s") return;
    marked = event.target;
    marked.setAttribute(SUPPRESS, "");
    if (event.key === "Escape") {
      panel.closest(".jp-Cell")?.focus({ preventScroll: true });
    } else if (event.key === "Enter" && (command || event.shiftKey) && event.target.matches("textarea")) {
      panel.querySelector(".hl-judge").click();
    } else if (command || event.altKey || event.shiftKey || !step(panel, event)) {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  }, { signal, capture: true });
}

// Left and right step from anywhere. Up and down do so only in the list, since elsewhere they scroll.
function step(panel, { key, target }) {
  const list = panel.querySelector(".hl-trials select");
  const keys = { ArrowLeft: -1, ArrowRight: 1, ...(target === list && { ArrowUp: -1, ArrowDown: 1 }) };
  const by = keys[key];
  if (!list || !by || target.matches(TEXT)) return false;
  list.focus({ preventScroll: true }); // what has the focus now may be about to be replaced
  if (list.options[list.selectedIndex + by]) {
    list.selectedIndex += by;
    list.dispatchEvent(new Event("change", { bubbles: true }));
  } else if (!panel.querySelector(".hl-stale")) { // or a held key would skip a page
    panel.querySelector(by > 0 ? ".hl-forward" : ".hl-back").click();
  }
  return true;
}

function hideStaleAnswers(panel, model, signal) {
  let asked = 0;
  let postponed = null;
  const ask = (target) => {
    for (const answer of panel.querySelectorAll(".hl-answer")) {
      if (!answer.contains(target)) answer.classList.add("hl-stale");
    }
    asked = Math.max(asked, model.get("asked")) + 1;
    model.set("asked", asked);
    model.save_changes();
  };
  // These events bubble, so the control has sent its own message by now.
  for (const [type, controls] of [["input", TEXT], ["change", "select"], ["click", "button, [role=tab]"]]) {
    panel.addEventListener(type, ({ target }) => target.closest(controls) && ask(target), { signal });
  }

  // A text box or a list holds its changes back while the kernel is busy, and a click would overtake them.
  panel.addEventListener("click", (event) => {
    if (model.get("answered") < asked && event.target.closest("button")) {
      postponed = event.target;
      event.stopPropagation();
    }
  }, { signal, capture: true });

  model.on("change:answered", () => {
    if (model.get("answered") < asked) return;
    for (const stale of panel.querySelectorAll(".hl-stale")) stale.classList.remove("hl-stale");
    // The answer may have replaced or disabled what had the focus.
    if (document.activeElement.matches("body, :disabled")) panel.focus({ preventScroll: true });
    postponed?.click();
    postponed = null;
  });
}

export default {
  render({ model, el }) {
    const ended = new AbortController();
    // The element is put into its box only after this returns.
    const placed = new ResizeObserver(() => {
      const panel = el.closest(".hl-panel");
      if (!panel) return;
      placed.disconnect();
      keepKeys(panel, ended.signal);
      hideStaleAnswers(panel, model, ended.signal);
    });
    placed.observe(el);
    return () => {
      placed.disconnect();
      ended.abort();
    };
  },
};
