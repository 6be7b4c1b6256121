// Writes docs/repl.svg: the executable in a real PTY, fixing the sample project, as a terminal emulator shows it.
import { join } from "node:path";
import type { IBufferCell, IBufferLine } from "@xterm/headless";
import { removeScratch } from "../test/support/scratch.ts";
import { openTerminal } from "../test/support/terminal.ts";
import { compileIfStale, repository } from "./binary.ts";
import { openSample, TASK } from "./sample.ts";

const COLUMNS = 92;
const CELL = { width: 8.4, height: 19 };
const MARGIN = 16;
const PALETTE = ["#484f58", "#ff7b72", "#7ee787", "#e3b341", "#79c0ff", "#d2a8ff", "#56d4dd", "#e6edf3"];

function styleOf(cell: IBufferCell): string {
  const ink = PALETTE[cell.isFgPalette() ? cell.getFgColor() % 8 : 7];
  return `fill="${ink}"${cell.isBold() ? ' font-weight="bold"' : ""}${cell.isDim() ? ' fill-opacity=".6"' : ""}`;
}

function drawRow(line: IBufferLine, row: number): string {
  const runs: { style: string; column: number; text: string }[] = [];
  for (let column = 0; column < line.translateToString(true).length; column++) {
    const cell = line.getCell(column);
    const last = runs.at(-1);
    if (cell && last?.style === styleOf(cell)) last.text += cell.getChars() || " ";
    else if (cell) runs.push({ style: styleOf(cell), column, text: cell.getChars() || " " });
  }
  const y = MARGIN + (row + 0.75) * CELL.height;
  const drawn = runs.map(({ style, column, text }) => {
    const x = (MARGIN + column * CELL.width).toFixed(1);
    return `<text x="${x}" y="${y}" ${style} xml:space="preserve">${Bun.escapeHTML(text)}</text>`;
  });
  return drawn.join("");
}

compileIfStale({ quickly: true });
const sample = openSample();
using terminal = openTerminal(sample, ["--auto-approve-tools", "bash"], { cols: COLUMNS, rows: 60 });
await terminal.send(TASK);
await terminal.answer("y");
await terminal.shows("It now compares");
await terminal.idle();

const { active } = terminal.emulator.buffer;
const lines = Array.from({ length: active.cursorY + 2 }, (_, row) => active.getLine(row) ?? []).flat();
const [width, height] = [COLUMNS * CELL.width, lines.length * CELL.height].map((size) => Math.ceil(size) + 2 * MARGIN);
const svg = [
  `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-size="14"`,
  '  font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">',
  "<title>bmo's REPL fixing a failing test</title>",
  '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>',
  ...lines.map(drawRow).filter(Boolean),
  "</svg>\n",
];
await Bun.write(join(repository, "docs/repl.svg"), svg.join("\n"));
sample.stop();
removeScratch();
