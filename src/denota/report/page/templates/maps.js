// Hover, zoom, colours and selection for the maps, which arrive drawn. Places are fractions of a panel, y upwards.

const HOVER_PIXELS = 12;
const DIMMED = "#eeeeee";
const WHOLE = { left: 0, bottom: 0, size: 1 };
const hover = document.querySelector("#hover");

class Panel {
  constructor(map, element, { places, drawn, views, anchors }) {
    Object.assign(this, { map, element, places, views, anchors, viewName: "0", view: views[0], window: WHOLE });
    this.canvas = element.querySelector(".canvas");
    this.menu = element.querySelector("select");
    this.side = this.canvas.querySelector("svg").viewBox.baseVal.width;
    this.dots = [];
    element.querySelectorAll(".dots use").forEach((dot, at) => (this.dots[drawn[at]] = dot));
    if (this.menu) this.menu.onchange = () => this.show(this.menu.value);
    this.listen();
    this.showMarks();
  }

  // The cells from the lowest to the topmost.
  order() {
    const { codes, layers } = this.view;
    const height = (cell) => layers[codes[cell]] + (this.map.selected?.[cell] ? 100 : 0);
    return [...this.places.keys()].sort((a, b) => height(a) - height(b) || a - b);
  }

  show(name, view = this.views[name]) {
    Object.assign(this, { viewName: String(name), view });
    this.menu.value = name;
    this.showMarks();
    this.paint();
  }

  showMarks() {
    for (const part of this.element.querySelectorAll("[data-view]")) {
      part.toggleAttribute("hidden", part.dataset.view !== this.viewName);
    }
  }

  paint() {
    const { codes, colours } = this.view;
    const selected = this.map.selected;
    this.dots.forEach((dot, cell) => {
      dot.style.fill = !selected || selected[cell] ? colours[codes[cell]] : DIMMED;
      dot.classList.toggle("selected", Boolean(selected?.[cell]));
    });
    this.element.querySelector(".dots").append(...this.order().map((cell) => this.dots[cell]));
  }

  zoomed([x, y]) {
    return [(x - this.window.left) / this.window.size, (y - this.window.bottom) / this.window.size];
  }

  // Cells and marks move apart, and keep their size.
  zoom(window) {
    this.window = window;
    const move = (element, place) => {
      const [x, y] = this.zoomed(place);
      element.setAttribute("transform", `translate(${(x - place[0]) * this.side} ${(place[1] - y) * this.side})`);
    };
    this.dots.forEach((dot, cell) => move(dot, this.places[cell]));
    for (const mark of this.element.querySelectorAll("[data-mark]")) {
      move(mark, this.anchors[mark.dataset.view][mark.dataset.mark]);
    }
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
    const { panels, facts, genes } = JSON.parse(element.querySelector("script").textContent);
    Object.assign(this, { element, facts, selected: null });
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
    if (view >= 0 && panel.menu && !key.closest("#overview")) panel.show(view);
    panel.zoom(WHOLE);
    panel.canvas.scrollIntoView({ block: "nearest" });
  }
});
