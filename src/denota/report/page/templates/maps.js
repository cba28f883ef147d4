// Hover, zoom, colours and selection for the maps, which arrive drawn. Places are fractions of a panel, y upwards.

const HOVER_PIXELS = 12;
const DIMMED = "#eeeeee";
const OUTLINE = { colour: "#1b1f24", width: 0.5 };
const WHOLE = { left: 0, bottom: 0, size: 1 };
const hover = document.querySelector("#hover");

class Panel {
  constructor(map, element, { places, views, anchors }) {
    Object.assign(this, { map, element, places, views, anchors, viewName: "0", view: views[0], window: WHOLE });
    this.canvas = element.querySelector(".canvas");
    this.menu = element.querySelector("select");
    this.side = this.canvas.querySelector("svg").viewBox.baseVal.width;
    if (this.menu) this.menu.onchange = () => this.show(this.menu.value);
    this.listen();
  }

  show(name, view = this.views[name]) {
    Object.assign(this, { viewName: String(name), view });
    this.menu.value = name;
    for (const part of this.element.querySelectorAll("[data-view]")) {
      // Under a gene the types keep their marks, which say where it is expressed.
      const wanted = name === "gene" && "mark" in part.dataset ? "0" : this.viewName;
      part.toggleAttribute("hidden", part.dataset.view !== wanted);
    }
    this.paint();
  }

  // Runs of cells of one colour, from the lowest to the topmost, as in dots.py. Selected cells lie on top.
  runs() {
    const [{ codes, colours, layers }, { selected, dots }] = [this.view, this.map];
    const [dimmed, runs] = [[], new Map()];
    codes.forEach((code, cell) => {
      if (selected && !selected[cell]) return dimmed.push(cell);
      const pass = cell % dots.passes;
      const height = (layers[code] * dots.passes + pass) * 2 * colours.length + (pass % 2 ? code : -code);
      if (!runs.has(height)) runs.set(height, { colour: colours[code], cells: [] });
      runs.get(height).cells.push(cell);
    });
    const coloured = [...runs].sort(([a], [b]) => a - b).map(([, run]) => run);
    if (!selected) return coloured;
    return [{ colour: DIMMED, cells: dimmed }, { ...OUTLINE, cells: coloured.flatMap(({ cells }) => cells) }, ...coloured];
  }

  paint() {
    const stroke = (cell) => {
      const [x, y] = this.zoomed(this.places[cell]);
      return `M${(x * this.side).toFixed(2)} ${((1 - y) * this.side).toFixed(2)}h.01`;
    };
    const path = ({ colour, cells, width = 0 }) =>
      `<path d="${cells.map(stroke).join("")}" stroke="${colour}" stroke-width="${this.map.dots.diameter + width}"/>`;
    this.element.querySelector(".dots").innerHTML = this.runs().map(path).join("");
    for (const mark of this.element.querySelectorAll("[data-mark]")) {
      const cell = this.anchors[mark.dataset.view][mark.dataset.mark];
      const [[x, y], [newX, newY]] = [this.places[cell], this.zoomed(this.places[cell])];
      mark.setAttribute("transform", `translate(${(newX - x) * this.side} ${(y - newY) * this.side})`);
      mark.classList.toggle("faded", this.map.selected?.[cell] === false);
    }
  }

  zoomed([x, y]) {
    return [(x - this.window.left) / this.window.size, (y - this.window.bottom) / this.window.size];
  }

  // Cells and marks move apart, and keep their size.
  zoom(window) {
    this.window = window;
    this.paint();
  }

  pointer(event) {
    const box = this.canvas.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height];
  }

  listen() {
    const outline = this.canvas.querySelector(".box");
    let start = null;
    const dragged = (event) => {
      const end = this.pointer(event);
      const [left, bottom] = [0, 1].map((axis) => Math.min(start[axis], end[axis]));
      return { left, bottom, width: Math.abs(end[0] - start[0]), height: Math.abs(end[1] - start[1]) };
    };
    this.canvas.onpointerdown = (event) => {
      if (event.pointerType !== "mouse") return this.describe(event);
      start = this.pointer(event);
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => {
      if (!start) return this.describe(event);
      for (const [side, share] of Object.entries(dragged(event))) outline.style[side] = `${100 * share}%`;
      [outline.hidden, hover.hidden] = [false, true];
    };
    this.canvas.onpointerup = (event) => {
      if (!start) return;
      const { left, bottom, width, height } = dragged(event);
      const [size, old] = [Math.max(width, height), this.window];
      [start, outline.hidden] = [null, true];
      if (size < 0.03) return;
      this.zoom({
        left: old.left + old.size * (left + (width - size) / 2),
        bottom: old.bottom + old.size * (bottom + (height - size) / 2),
        size: old.size * size,
      });
    };
    this.canvas.ondblclick = () => this.zoom(WHOLE);
    this.canvas.onmouseleave = () => (hover.hidden = true);
  }

  describe(event) {
    const [x, y] = this.pointer(event);
    let [nearest, least] = [-1, HOVER_PIXELS / this.canvas.clientWidth];
    this.places.forEach((place, cell) => {
      const [cellX, cellY] = this.zoomed(place);
      const distance = Math.hypot(cellX - x, cellY - y);
      if (distance < least && (this.map.selected?.[cell] ?? true)) [nearest, least] = [cell, distance];
    });
    hover.hidden = nearest < 0;
    if (hover.hidden) return;
    hover.textContent = this.map.facts
      .filter(({ codes }) => codes[nearest] >= 0)
      .map(({ name, texts, codes }) => `${name.replaceAll("_", " ")}: ${texts[codes[nearest]]}`)
      .join("\n");
    hover.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - hover.offsetWidth - 20))}px`;
    hover.style.top = `${Math.max(0, Math.min(event.clientY + 14, innerHeight - hover.offsetHeight - 4))}px`;
  }
}

class CellMap {
  constructor(element) {
    const { panels, facts, dots, genes } = JSON.parse(element.querySelector("script").textContent);
    Object.assign(this, { element, facts, dots, selected: null });
    // Maps of the same cells share their selection.
    const barcodes = this.fact("barcode");
    this.identity = barcodes ? JSON.stringify(barcodes) : element;
    this.panels = [...element.querySelectorAll(".panel")].map((panel, at) => new Panel(this, panel, panels[at]));
    if (genes) this.offerGenes(genes);
  }

  fact(column) {
    return this.facts.find(({ name }) => name === column);
  }

  select(selected) {
    this.selected = selected;
    for (const panel of this.panels) panel.paint();
  }

  offerGenes({ names, highest, colours }) {
    const [panel, search] = [this.panels[0], this.element.querySelector("input")];
    const legend = this.element.querySelector('.legend[data-view="gene"]');
    const [cells, layers] = [panel.places.length, [...colours.keys()]];
    const lower = names.map((name) => name.toLowerCase());
    let levels;
    search.oninput = search.onchange = async ({ type }) => {
      levels ??= unpack(this.element.querySelector(".levels").textContent).arrayBuffer();
      const [all, typed] = [await levels, search.value.trim()];
      const gene = names.includes(typed) ? names.indexOf(typed) : lower.indexOf(typed.toLowerCase());
      if (!typed && panel.viewName === "gene") panel.show(0);
      if (!typed || (gene < 0 && type === "input")) return;
      legend.querySelector(".scale > :last-child").textContent = highest[gene] ?? "";
      legend.querySelector("output").textContent =
        gene < 0
          ? `${typed} is not among the ${names.length} marker and variable genes that this page holds.`
          : `${names[gene]}, log1p of counts per 10,000`;
      const codes = gene < 0 ? new Uint8Array(cells) : new Uint8Array(all, gene * cells, cells);
      panel.show("gene", { codes, colours, layers });
    };
  }
}

const maps = [...document.querySelectorAll(".map")].map((element) => new CellMap(element));

document.addEventListener("click", ({ target }) => {
  const key = target.closest(".key");
  if (!key) return;
  const [column, isOn] = [key.dataset.column, key.getAttribute("aria-pressed") !== "true"];
  const own = maps.find((map) => map.element.contains(key));
  const source = own ?? maps.find((map) => map.fact(column));
  if (!source) return;
  const { texts, codes } = source.fact(column);
  const selected = isOn ? codes.map((code) => texts[code] === key.value) : null;
  for (const map of maps) map.select(map.identity === source.identity ? selected : null);
  for (const other of document.querySelectorAll(".key")) {
    other.setAttribute("aria-pressed", isOn && other.dataset.column === column && other.value === key.value);
  }
  if (isOn && !own) {
    const [panel] = source.panels;
    const view = panel.views.findIndex((view) => view.column === column);
    // A type is also worth seeing under the gene or the column that is being shown.
    if (view >= 0 && panel.menu && !key.closest("#overview")) panel.show(view);
    panel.zoom(WHOLE);
    panel.canvas.scrollIntoView({ block: "nearest" });
  }
});
