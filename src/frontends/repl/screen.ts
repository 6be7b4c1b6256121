// This file paints the terminal, with escape codes where the terminal takes them.
const CODES = {
  // The erase starts at the second column, since tmux takes one from the top left corner for a clear, and saves a copy.
  eraseBelow: "\x1b[2K\x1b[C\x1b[J\r",
  clear: "\x1b[H\x1b[2J",
  hideCursor: "\x1b[?25l",
  showCursor: "\x1b[?25h",
  wrapOff: "\x1b[?7l",
  wrapOn: "\x1b[?7h",
  beginUpdate: "\x1b[?2026h",
  endUpdate: "\x1b[?2026l",
};

/** At least this long passes between two paints. */
const FRAME_MS = 16;

/** A frame holds the live rows under the printed lines. */
export interface Frame {
  rows: string[];
  /** If this is unset, the cursor hides at the first row, where no resize can make bmo lose track of it. */
  cursor?: { row: number; column: number };
}

const EMPTY: Frame = { rows: [] };

/** Prints lines once into the terminal's scrollback, and redraws a frame below them. */
export class TerminalScreen {
  readonly isDumb: boolean = process.env.TERM === "dumb";
  readonly #compose: () => Frame;
  #drawn: Frame = EMPTY;
  #unprinted = "";
  #timer: Timer | undefined;
  #paintedAt = -FRAME_MS;
  #isHeld = true;

  constructor(compose: () => Frame) {
    this.#compose = compose;
    process.stdout.on("resize", () => this.refresh());
  }

  get columns(): number {
    return process.stdout.columns || 80;
  }

  get height(): number {
    return process.stdout.rows || 24;
  }

  print(text: string): void {
    this.#unprinted += `${text}\n`;
    this.refresh();
  }

  ring(): void {
    this.#unprinted += "\x07";
    this.refresh();
  }

  clear(): void {
    if (this.isDumb) return;
    process.stdout.write(CODES.clear);
    this.#drawn = EMPTY;
  }

  refresh(): void {
    if (this.#isHeld) return;
    const wait = this.#paintedAt + FRAME_MS - performance.now();
    this.#timer ??= setTimeout(() => this.#paint(this.#compose()), Math.max(0, wait));
  }

  /** Takes the frame away. Until `resume`, what is printed waits. */
  hold(): void {
    if (this.#isHeld) return;
    this.#paint(EMPTY);
    this.#isHeld = true;
  }

  resume(): void {
    this.#isHeld = false;
    this.refresh();
  }

  #paint(wanted: Frame): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#paintedAt = performance.now();
    const frame = this.isDumb ? keepCursorRow(wanted) : fitFrame(wanted, this.columns, this.height);
    if (!this.#unprinted && Bun.deepEquals(frame, this.#drawn)) return;
    const repaint = this.isDumb ? repaintOneRow : repaintRows;
    process.stdout.write(repaint(this.#drawn, this.#unprinted, frame, this.columns));
    this.#drawn = frame;
    this.#unprinted = "";
  }
}

export function truncateRow(row: string, columns: number): string {
  return Bun.stringWidth(row) > columns ? `${Bun.sliceAnsi(row, 0, Math.max(0, columns - 1))}…` : row;
}

/** Cuts a frame to the window, since a row that wrapped or scrolled away could not be erased. */
function fitFrame({ rows, cursor }: Frame, columns: number, height: number): Frame {
  const first = Math.min(Math.max(0, rows.length - height), cursor?.row ?? rows.length);
  return {
    rows: rows.slice(first, first + height).map((row) => truncateRow(row, columns - 1)),
    cursor: cursor && { ...cursor, row: cursor.row - first },
  };
}

function repaintRows(old: Frame, lines: string, { rows, cursor }: Frame, columns: number): string {
  const erase = `${move(countRowsAboveCursor(old, columns), "A")}\r${CODES.eraseBelow}`;
  const draw = `${CODES.wrapOff}${rows.join("\n")}${CODES.wrapOn}`;
  const place = `${move(rows.length - 1 - (cursor?.row ?? 0), "A")}\r${move(cursor?.column ?? 0, "C")}`;
  const reveal = cursor || rows.length === 0 ? CODES.showCursor : "";
  return CODES.beginUpdate + CODES.hideCursor + erase + lines + draw + place + reveal + CODES.endUpdate;
}

/** A terminal that has been narrowed has wrapped the rows that no longer fit. */
function countRowsAboveCursor({ rows, cursor }: Frame, columns: number): number {
  if (!cursor) return 0;
  const heights = rows.slice(0, cursor.row).map((row) => Math.max(1, Math.ceil(Bun.stringWidth(row) / columns)));
  return heights.reduce((sum, height) => sum + height, Math.floor(cursor.column / columns));
}

function move(count: number, direction: "A" | "C"): string {
  return count > 0 ? `\x1b[${count}${direction}` : "";
}

function keepCursorRow({ rows, cursor }: Frame): Frame {
  return cursor ? { rows: [rows[cursor.row] ?? ""], cursor: { row: 0, column: cursor.column } } : EMPTY;
}

/** Repaints on a dumb terminal, which has only the carriage return to move by. */
function repaintOneRow(old: Frame, lines: string, frame: Frame): string {
  const upToCursor = ({ rows: [row = ""], cursor }: Frame): string => Bun.sliceAnsi(row, 0, cursor?.column ?? 0);
  const [before = "", after = ""] = [old.rows[0], frame.rows[0]];
  const place = upToCursor(frame) === after ? "" : `\r${upToCursor(frame)}`;
  if (!lines && upToCursor(old) === before && after.startsWith(before)) return after.slice(before.length) + place;
  return (before && `\r${" ".repeat(Bun.stringWidth(before))}\r`) + lines + after + place;
}
