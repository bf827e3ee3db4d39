// CSV text to rows, and back.

// A spreadsheet would run text that starts like a formula, so such text gets an apostrophe.
const FORMULA = /^(\s*[=+\-@]|[\t\r\n])/;

// Bytes of a file's name that are not UTF-8 are spelt as in results.csv.
const spelt = (text) => text.replace(/\p{Surrogate}/gu, (each) => `\\u${each.charCodeAt(0).toString(16)}`);

function csvCell(value) {
  const text = spelt(FORMULA.test(value) ? `'${value}` : String(value));
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const csvLine = (values) => `${values.map(csvCell).join(",")}\r\n`;

// Spreadsheets save with the separator of their country, which the first line shows.
function csvRows(text) {
  const separator = text.match(/^[^\r\n]*?([,;\t])/)?.[1] ?? ",";
  const cells = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "gy");
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(cells)) {
    const cell = bare ?? quoted.replaceAll('""', '"');
    rows.at(-1).push(cell.startsWith("'") && FORMULA.test(cell.slice(1)) ? cell.slice(1) : cell);
    if (end !== separator) rows.push([]);
  }
  return rows;
}
