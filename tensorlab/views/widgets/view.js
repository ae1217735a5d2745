// A view in the browser: it shows each frame that view.py makes, and sends back the reader's moves.
// Python puts picture.js and controls.js before this file.

const REST_MILLISECONDS = 700; // after a slider's move, in case another follows
const FADE_MILLISECONDS = 300; // even getting ready to fade would repaint a picture that is on time
const PATIENCE_MILLISECONDS = 1200;
const WAKE = "Run this cell again, after those above it, to wake the controls.";
const NOTICES = {
  gone: `The kernel behind this picture is gone. ${WAKE}`,
  late: `Waiting for the kernel: the picture does not show your last change yet. If the kernel was stopped: ${WAKE}`,
};

function render({ model, el }) {
  let frame = JSON.parse(model.get("frame"));
  const root = element(el, "div", { className: "tl-view" });
  const bar = element(root, "fieldset", { className: "tl-controls" });
  const notice = element(root, "div", { className: "tl-notice", ariaLive: "polite" });
  const error = element(root, "div", { className: "tl-error", role: "alert" });
  const again = element(root, "button", { textContent: "Draw again", onclick: () => send({}) });
  const picture = new Picture(root, frame.title, send);
  const followers = new Map();
  for (const controls of frame.rows) {
    const row = element(bar, "div", { className: "tl-row" });
    for (const [control, description] of Object.entries(controls)) {
      followers.set(control, addControl(row, description, (value) => send({ control, value })));
    }
  }
  const saving = addSaving(root, model, frame.title);

  // Plain keys belong to the view. JupyterLab would leave the cell at an arrow, and add one at "b".
  root.onkeydown = (event) => (isForNotebook(event) ? rest() : event.stopPropagation());
  root.addEventListener("focusout", rest);

  // One move is on its way at a time, and a slider's next replaces its last, so no backlog builds.
  const moves = [];
  let timer;
  function send(move) {
    if (bar.disabled) return;
    const last = moves.length > 1 ? moves.at(-1) : {};
    if ((move.value != null && last.control === move.control) || (move.width && last.width)) moves.pop();
    if (moves.push(move) === 1) sendFirst();
  }

  function sendFirst() {
    model.send(moves[0]);
    after(FADE_MILLISECONDS, () => {
      if (!moves[0].width && !root.dataset.state) say("busy");
      after(PATIENCE_MILLISECONDS, giveUp);
    });
  }

  function giveUp() {
    const unanswered = moves.splice(0);
    unanswered.slice(1).forEach((move) => model.send(move));
    if (unanswered.some((move) => !move.width)) say("late");
  }

  function after(milliseconds, work) {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  }

  function say(state) {
    root.dataset.state = state;
    notice.textContent = NOTICES[state] ?? "";
  }

  function followFrame() {
    for (const [name, description] of frame.rows.flatMap(Object.entries)) followers.get(name)(description);
  }

  function show() {
    picture.show(frame.picture);
    error.textContent = frame.error;
    again.hidden = !frame.isBlank;
    say("");
    const answered = moves.shift();
    if (moves.length) return sendFirst();
    followFrame();
    const isSliding = document.activeElement?.type === "range" || answered?.width || answered?.window;
    after(isSliding ? REST_MILLISECONDS : 0, rest);
  }

  // Renewing the notebook's still costs as much as a redraw, so it waits for the moves to end.
  function rest() {
    if (!frame.isStillOld || moves.length || bar.disabled) return;
    frame.isStillOld = false;
    model.send({ rest: true });
  }

  // ipywidgets puts this class on the box around a view when its kernel restarts.
  function noticeDisconnection() {
    const isGone = el.matches(".jupyter-widgets-disconnected > *");
    if (isGone === bar.disabled) return;
    bar.disabled = saving.disabled = again.disabled = isGone;
    moves.length = 0;
    clearTimeout(timer);
    followFrame();
    say(isGone ? "gone" : "");
  }

  // A narrow window gets a picture laid out for it. A wide one only enlarges the usual picture.
  let width = frame.width;
  function noticeWidth() {
    const room = Math.min(root.clientWidth, frame.usualWidth);
    if (room && room !== width) send({ width: (width = room) });
  }

  model.on("change:frame", () => {
    frame = JSON.parse(model.get("frame"));
    show();
  });
  show();
  const classes = new MutationObserver(noticeDisconnection);
  const sizes = new ResizeObserver(() => {
    if (!el.isConnected) return;
    classes.observe(el.parentElement, { attributeFilter: ["class"] });
    noticeDisconnection();
    noticeWidth();
  });
  sizes.observe(root);
  return () => [classes, sizes].forEach((observer) => observer.disconnect());
}

// Buttons that ask Python for the file that `save` would write, and download it.
function addSaving(root, model, title) {
  const row = element(root, "fieldset", { className: "tl-row tl-save" });
  let wanted = null; // only the page that asked gets the file
  for (const suffix of [".html", ".svg", ".png"]) {
    const onclick = () => model.send({ save: (wanted = suffix) });
    element(row, "button", { textContent: `Save ${suffix}`, onclick });
  }
  model.on("msg:custom", ({ suffix }, [content]) => {
    if (suffix !== wanted) return;
    wanted = null;
    const href = URL.createObjectURL(new Blob([content]));
    Object.assign(document.createElement("a"), { href, download: title + suffix }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return row;
}

export default { render };
