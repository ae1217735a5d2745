// The browser's painter: draws any scene (see scene.py) as SVG, and lights up what is pointed at.
// Text only ever goes in through textContent, so a user's names are never taken for markup.

const SVG = "http://www.w3.org/2000/svg";
const WHOLE = [0, 1, 0, 1];

function svgNode(parent, tag, attributes = {}, style = "") {
  const node = document.createElementNS(SVG, tag);
  for (const name in attributes) node.setAttribute(name, attributes[name]);
  if (style) node.style.cssText = style;
  return parent.appendChild(node);
}

function htmlNode(parent, className, role) {
  const node = document.createElement("div");
  node.className = className;
  if (role) node.setAttribute("role", role);
  return parent.appendChild(node);
}

const rectangle = ({ x, y, width, height, radius }) => ({ x, y, width, height, rx: radius ?? 0 });

// Draws the scene into `layer`. Returns its link groups, and the labels that change on hover.
function paint(scene, layer) {
  const colour = (role) =>
    role === "ink" || role === "paper" ? `var(--tl-${role})` : (scene.roles[role] ?? role);
  const blend = (role, strength, base) =>
    `color-mix(in srgb, ${colour(role)} ${100 * strength}%, ${colour(base)})`;
  const style = ({ role, tint, stroke, dashed }) =>
    `fill:${tint ? blend(role, tint, "paper") : "none"};stroke:${colour(role)};` +
    `stroke-width:${stroke}` + (dashed ? ";stroke-dasharray:5 3" : "");

  const hatches = new Map();
  function hatch(role) {
    if (!hatches.has(role)) {
      const id = `tl-hatch-${Math.random().toString(36).slice(2)}`;
      const tile = { id, width: 5, height: 5, patternUnits: "userSpaceOnUse" };
      const pattern = svgNode(layer, "pattern", { ...tile, patternTransform: "rotate(45)" });
      svgNode(pattern, "rect", { width: 1.2, height: 5 }, `fill:${colour(role)}`);
      hatches.set(role, `fill:url(#${id})`);
    }
    return hatches.get(role);
  }

  const painters = {
    Label({ x, y, text, size, anchor, bold, mono, angle, role }) {
      const node = svgNode(layer, "text", { x, y: y + 0.35 * size, "text-anchor": anchor },
        `font-size:${size}px` + (bold ? ";font-weight:600" : "") +
        (role === "ink" ? "" : `;fill:${blend(role, scene.text_strength, "ink")}`));
      if (angle) node.setAttribute("transform", `rotate(${angle} ${x} ${y})`);
      if (mono) node.classList.add("tl-mono");
      node.textContent = text;
      return node;
    },
    Box(box) {
      const node = svgNode(layer, "rect", rectangle(box), style(box));
      if (box.hatched) svgNode(layer, "rect", rectangle(box), hatch(box.role));
      const centre = { x: box.x + box.width / 2, y: box.y + box.height / 2 };
      if (box.text) painters.Label({ ...box, ...centre, anchor: "middle", role: "ink" });
      return node;
    },
    Line: (line) => svgNode(layer, "polyline", { points: line.points.join(" ") }, style(line)),
    Picture: (picture) =>
      svgNode(layer, "image",
        { ...rectangle(picture), href: picture.pixels, preserveAspectRatio: "none" },
        picture.enlarged ? "image-rendering:pixelated" : ""),
  };

  const groups = new Map();
  const tips = new Map(Object.entries(scene.tips));
  const readouts = [];
  scene.marks.forEach((mark, number) => {
    const node = painters[mark.kind](mark);
    if (mark.hover && Object.keys(mark.hover).length) readouts.push({ node, mark });
    if (!mark.link && !mark.tip) return;
    const link = (node.dataset.link = mark.link || `#${number}`);
    if (!groups.has(link)) groups.set(link, { tip: tips.get(link) ?? "", nodes: [] });
    groups.get(link).tip ||= mark.tip;
    groups.get(link).nodes.push(node);
  });
  return { groups, readouts };
}

// The link group nearest above (direction -1) or below (1) the given one.
function neighbour(groups, link, direction) {
  const from = groups.get(link).nodes[0].getBBox();
  let best = { link, distance: Infinity };
  for (const [other, { nodes }] of groups) {
    const to = nodes[0].getBBox();
    const down = (to.y - from.y) * direction;
    const distance = down + 3 * Math.abs(to.x - from.x);
    if (down > 1 && distance < best.distance) best = { link: other, distance };
  }
  return best.link;
}

// Narrows [start, end] to the fractions `low` and `high` of itself, staying inside [0, 1].
function narrow([start, end], low, high) {
  const span = Math.min(Math.max((end - start) * (high - low), 1e-9), 1);
  const first = Math.min(Math.max(start + (end - start) * low, 0), 1 - span);
  return [first, first + span];
}

function render({ model, el }) {
  const root = htmlNode(el, "tl-canvas");
  const error = htmlNode(root, "tl-error", "alert");
  const svg = svgNode(root, "svg", { tabindex: 0, role: "application" });
  svg.dataset.lmSuppressShortcuts = "true"; // or JupyterLab takes the arrow keys for itself
  const [layer, overlay, band] = [svgNode(svg, "g"), svgNode(svg, "g"), svgNode(svg, "g")];
  const caption = htmlNode(root, "tl-caption", "status");
  const tooltip = htmlNode(root, "tl-tooltip");
  let scene, groups, readouts;
  let pinned = null; // stays lit when the pointer leaves
  let drag = null;

  function light(link) {
    const group = groups.get(link);
    overlay.replaceChildren();
    for (const node of group?.nodes ?? []) {
      const outline = node.tagName === "polyline" ? { points: node.getAttribute("points") } : null;
      for (const name of ["tl-halo", "tl-lit"]) {
        const shape = outline ?? rectangle(node.getBBox());
        const transform = node.getAttribute("transform") ?? "";
        svgNode(overlay, outline ? "polyline" : "rect", { ...shape, transform, class: name });
      }
    }
    for (const { node, mark } of readouts) {
      node.textContent = Object.hasOwn(mark.hover, link) ? mark.hover[link] : mark.text;
    }
    caption.textContent = group?.tip || scene.caption;
    caption.classList.toggle("tl-hint", !group?.tip);
    tooltip.textContent = "";
  }

  function draw() {
    if (!model.get("scene")) return;
    scene = JSON.parse(model.get("scene"));
    svg.setAttribute("viewBox", `0 0 ${scene.width} ${scene.height}`);
    svg.setAttribute("aria-label", `${model.get("title")}. Arrow keys step through the picture.`);
    layer.replaceChildren();
    ({ groups, readouts } = paint(scene, layer));
    if (scene.zoom_areas.length) {
      const hint = "Drag or press + to zoom in; double-click or press 0 to see it all.";
      scene.caption = `${scene.caption}\n${hint}`.trim();
    }
    // Room for the longest tip, so that the page does not jump under the pointer.
    const texts = [scene.caption, ...Array.from(groups.values(), (group) => group.tip)];
    const lines = texts.reduce((most, text) => Math.max(most, text.split("\n").length), 1);
    caption.style.minHeight = `${1.4 * lines}em`;
    light(pinned);
  }

  function pick(link) {
    light((pinned = link));
    if (groups.has(link)) model.send({ picked: link });
  }

  function setWindow(fractions) {
    model.set("window", fractions);
    model.save_changes();
  }

  function zoom(directions, [left, right], [top, bottom]) {
    const now = model.get("window");
    const down = directions === "xy" ? narrow(now.slice(2), top, bottom) : now.slice(2);
    setWindow([...narrow(now.slice(0, 2), left, right), ...down]);
  }

  const pointOf = (event) =>
    new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());

  function floatTip(event) {
    tooltip.textContent = (scene.tooltips && groups.get(event.target.dataset.link)?.tip) || "";
    if (!tooltip.textContent) return;
    const frame = root.getBoundingClientRect();
    const [x, y] = [event.clientX - frame.left, event.clientY - frame.top];
    const above = y + 20 + tooltip.offsetHeight > frame.height;
    tooltip.style.left = `${Math.max(Math.min(x + 12, frame.width - tooltip.offsetWidth), 0)}px`;
    tooltip.style.top = `${above ? y - 12 - tooltip.offsetHeight : y + 20}px`;
  }

  // Shows the part of the plot that is being dragged across, and keeps it as fractions.
  function stretchBand(point) {
    const [x, y, width, height, directions] = drag.area;
    const span = (a, b, start, size) =>
      [Math.min(a, b), Math.max(a, b)].map((at) => Math.min(Math.max((at - start) / size, 0), 1));
    const across = span(drag.start.x, point.x, x, width);
    const tall = directions === "xy" && Math.abs(point.y - drag.start.y) > 8;
    const down = tall ? span(drag.start.y, point.y, y, height) : [0, 1];
    band.replaceChildren();
    drag.part = Math.abs(point.x - drag.start.x) > 5 ? [across, down] : null;
    if (!drag.part) return;
    svgNode(band, "rect", {
      class: "tl-band", x: x + across[0] * width, y: y + down[0] * height,
      width: (across[1] - across[0]) * width, height: (down[1] - down[0]) * height,
    });
    svg.setPointerCapture(drag.pointer);
  }

  svg.onpointerover = (event) => light(event.target.dataset.link ?? pinned);
  svg.onpointerleave = () => light(pinned);
  svg.onpointermove = (event) => {
    if (!event.buttons) drag = null;
    return drag ? stretchBand(pointOf(event)) : floatTip(event);
  };
  svg.onpointerdown = (event) => {
    const start = pointOf(event);
    const area = scene.zoom_areas.find(([x, y, width, height]) =>
      start.x >= x && start.x <= x + width && start.y >= y && start.y <= y + height);
    drag = area && event.button === 0 ? { area, start, pointer: event.pointerId } : null;
  };
  svg.onpointerup = (event) => {
    if (drag?.part) zoom(drag.area[4], ...drag.part);
    else if (event.button === 0) pick(event.target.dataset.link ?? null);
    drag = null;
    band.replaceChildren();
  };
  svg.ondblclick = () => setWindow(WHOLE);

  function step(key) {
    const links = [...groups.keys()];
    const at = links.indexOf(pinned);
    if (at < 0 || key === "Home") return links[0];
    if (key === "End") return links.at(-1);
    if (key === "ArrowLeft") return links.at(at - 1);
    if (key === "ArrowRight") return links[(at + 1) % links.length];
    return neighbour(groups, pinned, key === "ArrowUp" ? -1 : 1);
  }

  const [closer, further, same] = [[0.25, 0.75], [-0.5, 1.5], [0, 1]];
  const [back, forth] = [[-0.25, 0.75], [0.25, 1.25]];
  const zooms = { "+": [closer, closer], "=": [closer, closer], "-": [further, further] };
  const pans = {
    ArrowLeft: [back, same], ArrowRight: [forth, same],
    ArrowUp: [same, back], ArrowDown: [same, forth],
  };

  svg.onkeydown = (event) => {
    const { key } = event;
    const area = scene.zoom_areas[0];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (area && key in zooms) zoom(area[4], ...zooms[key]);
    else if (area && key in pans && event.shiftKey) zoom(area[4], ...pans[key]);
    else if (area && key === "0") setWindow(WHOLE);
    else if (key in pans || key === "Home" || key === "End") light((pinned = step(key)));
    else if (key === "Enter" || key === " ") pick(pinned);
    else if (key === "Escape") light((pinned = null));
    else return;
    event.preventDefault();
    event.stopPropagation();
  };

  const showError = () => (error.textContent = model.get("error"));
  model.on("change:scene", draw);
  model.on("change:error", showError);
  draw();
  showError();
}

export default { render };
