// Searching and saving the tables that the page carries.

function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

for (const button of document.querySelectorAll(".save")) {
  button.onclick = async () => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([await unpack(button.dataset.csv).arrayBuffer()], { type: "text/csv" }));
    link.download = button.dataset.file;
    link.click();
  };
}

for (const table of document.querySelectorAll(".table")) {
  const [search, count, body] = ["input", "output", "tbody"].map((tag) => table.parentNode.querySelector(tag));
  const unsearched = count.textContent;
  let rows;
  search.oninput = async () => {
    rows ??= unpack(table.dataset.rows).json();
    const all = await rows;
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = all.filter(([text]) => words.every((word) => text.includes(word)));
    // Whole words come first, so that cluster 1 is not lost among 10 to 19 and every number with a 1 in it.
    const isWhole = ([text]) => words.every((word) => text.split(/[\s,;]+/).includes(word));
    const shown = [...found.filter(isWhole), ...found.filter((row) => !isWhole(row))].slice(0, table.dataset.limit);
    body.innerHTML = shown.map(([, html]) => html).join("");
    const more = found.length > shown.length ? ` These are the first ${shown.length}.` : "";
    count.textContent = words.length ? `${found.length} of ${all.length} rows match.${more}` : unsearched;
  };
}
