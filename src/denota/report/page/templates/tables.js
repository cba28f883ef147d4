// Searching and saving the tables that the page carries.

function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

for (const button of document.querySelectorAll(".save")) {
  button.onclick = async () => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([await unpack(button.dataset.content).arrayBuffer()]));
    link.download = button.dataset.file;
    link.click();
  };
}

// A figure carries its numbers only as the CSV that it saves. Gives rows as a table carries them: text, then HTML.
async function rowsOfFigure(part) {
  const csv = await unpack(part.querySelector('[data-file$=".csv"]').dataset.content).text();
  const lines = [[]];
  for (const [, quoted, plain, end] of csv.matchAll(/(?:"((?:[^"]|"")*)"|([^,\n]*))([,\n])/g)) {
    lines.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (end === "\n") lines.push([]);
  }
  const isNumber = [...part.querySelectorAll("th")].map((heading) => heading.className === "number");
  const rounded = (text) => (text === "" || Number.isInteger(+text) ? text : String(+(+text).toPrecision(4)));
  const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return lines.slice(1, -1).map((fields) => {
    const texts = fields.map((text, at) => (isNumber[at] ? rounded(text) : text));
    const cells = texts.map((text, at) => `<td${isNumber[at] ? ' class="number"' : ""}>${escaped(text)}`);
    return [texts.join(" ").toLowerCase(), `<tr>${cells.join("")}</tr>`];
  });
}

for (const table of document.querySelectorAll(".table")) {
  const [search, menu, count, body] = ["input", "select", "output", "tbody"].map((tag) => table.parentNode.querySelector(tag));
  const unsearched = count.textContent;
  let rows;
  const update = async () => {
    rows ??= table.dataset.rows ? unpack(table.dataset.rows).json() : rowsOfFigure(table.closest(".part"));
    const all = await rows;
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const group = menu?.value;
    const found = all.filter(([text, , own]) => (!group || own === group) && words.every((word) => text.includes(word)));
    // Whole words come first, so that cluster 1 is not lost among 10 to 19 and every number with a 1 in it.
    const isWhole = ([text]) => words.every((word) => text.split(/[\s,;]+/).includes(word));
    const shown = [...found.filter(isWhole), ...found.filter((row) => !isWhole(row))].slice(0, table.dataset.limit);
    body.innerHTML = shown.map(([, html]) => html).join("");
    const more = found.length > shown.length ? ` These are the first ${shown.length}.` : "";
    const [matching, total] = [found.length, all.length].map((number) => number.toLocaleString("en"));
    count.textContent = words.length || group ? `${matching} of ${total} rows match.${more}` : unsearched;
  };
  search.oninput = update;
  if (menu) menu.onchange = update;
  table.closest("details")?.addEventListener("toggle", update);
}

// Many browsers show no scroll bar until it is used, so the caption says that there is more.
const overflows = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const beyond = Math.max(target.scrollWidth - target.clientWidth, target.scrollHeight - target.clientHeight);
    target.classList.toggle("cut", beyond > 8);
  }
});
document.querySelectorAll(".part > .table, .part > figure").forEach((box) => overflows.observe(box));
