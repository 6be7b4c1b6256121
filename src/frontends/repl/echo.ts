import { recap } from "../../api/index.ts";
import { plural } from "../../core/format.ts";
import { printable } from "../terminal/text.ts";
import type { Repl } from "./activity.ts";
import { promptMark } from "./desk.ts";
import type { Paper } from "./paper.ts";

const MAX_ECHO = { lines: 20, characters: 4000 };

/** Leaves what the user entered in the scrollback. Of a long paste, only the start. */
export function echo({ colors, columns, print }: Paper, line: string): void {
  const start = line.trim().slice(0, MAX_ECHO.characters).split("\n").slice(0, MAX_ECHO.lines).join("\n");
  const rest = line.trim().slice(start.length);
  const rows = Bun.wrapAnsi(printable(start), columns() - 3, { hard: true, trim: false }).split("\n");
  const more = rest ? [colors.dim(`… ${plural(rest.trim().split("\n").length, "more line")}`)] : [];
  print(`\n${promptMark(colors)}${[...rows.map(colors.bold), ...more].join("\n  ")}`);
}

/** Reminds the user where a resumed session stood. */
export async function printRecap({ seat, paper }: Repl): Promise<void> {
  for (const { role, text } of seat.project.session(seat.session).fold(recap)) {
    const prose = paper.openProse();
    if (role === "user") echo(paper, text);
    else paper.print(["", ...prose.push(text), ...prose.end()].join("\n"));
  }
  if (seat.project.readMode(seat.session).awaits_approval) {
    paper.print(`\n${paper.colors.cyan("A plan waits for approval. /plan shows it, and /approve carries it out.")}`);
  }
}
