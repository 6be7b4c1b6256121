// These helpers run bmo in a terminal, type into it and read its screen.

import { Terminal } from "@xterm/headless";
import { binary } from "../../scripts/binary.ts";
import { type User, until } from "./bmo.ts";

/** The compiled binary in a real PTY, with a terminal emulator on the other end. */
export function openTerminal(
  user: Pick<User, "cwd"> & { env: object },
  args: string[] = [],
  { cols = 100, rows = 30, program = [binary] } = {},
) {
  const decoder = new TextDecoder();
  const emulator = new Terminal({ cols, rows, scrollback: 10_000, allowProposedApi: true });
  let raw = "";
  let seenTo = 0;
  const child = Bun.spawn([...program, ...args], {
    cwd: user.cwd,
    env: { TERM: "xterm-256color", ...user.env },
    terminal: {
      cols,
      rows,
      data(_, bytes) {
        const chunk = decoder.decode(bytes, { stream: true });
        emulator.write(chunk, () => {
          raw += chunk;
        });
      },
    },
  });
  /** This gives all that was ever written, whether or not it was erased since. */
  const text = () => Bun.stripANSI(raw).replaceAll("\r", "");
  const type = (keys: string | Uint8Array) => child.terminal?.write(keys);
  const row = (index: number) => emulator.buffer.active.getLine(index);

  /** The scrollback and the window as they stand, with the lines that the terminal wrapped joined. */
  function screen() {
    const all = Array.from({ length: emulator.buffer.active.length }, (_, index) => row(index));
    return all
      .map((line) => (line?.isWrapped ? "" : "\n") + line?.translateToString(true))
      .join("")
      .trim();
  }

  function cursor() {
    const { baseY, cursorX, cursorY } = emulator.buffer.active;
    return { line: row(baseY + cursorY)?.translateToString(true), column: cursorX };
  }

  const shows = (expected: string | RegExp) =>
    until(
      () => (typeof expected === "string" ? screen().includes(expected) : expected.test(screen())),
      () => `${expected} on:\n${screen()}`,
    );

  /** Waits for text that comes after the last text waited for. */
  async function see(expected: string) {
    await until(
      () => text().includes(expected, seenTo),
      () => `${JSON.stringify(expected)} in:\n${screen()}`,
    );
    seenTo = text().indexOf(expected, seenTo) + expected.length;
  }

  /** Waits for an empty prompt that has the cursor. */
  const idle = () =>
    until(
      () => cursor().line?.trim() === ">" && cursor().column === 2,
      () => `the prompt on:\n${screen()}`,
    );

  return {
    child,
    emulator,
    text,
    raw: () => raw,
    screen,
    cursor,
    type,
    see,
    shows,
    idle,
    async send(line: string) {
      await idle();
      const before = screen();
      seenTo = text().length;
      type(`${line}\r`);
      await until(() => screen() !== before || child.exitCode !== null);
    },
    /** This answers after a pause, because bmo takes a key for an answer only when a quiet moment comes before it. */
    async answer(key: string, pauseMs = 400) {
      await see("Allow? ");
      await Bun.sleep(pauseMs);
      type(`${key}\r`);
      await see(`Allow? ${key}`);
    },
    resize(columns: number) {
      emulator.resize(columns, rows);
      child.terminal?.resize(columns, rows);
      child.kill("SIGWINCH");
    },
    [Symbol.dispose]() {
      child.kill("SIGKILL");
      child.terminal?.close();
    },
  };
}

/** Enters each line at an idle REPL and leaves it. Gives the exit code and all that was shown. */
export async function enterLines(user: Parameters<typeof openTerminal>[0], lines: string[], args: string[] = []) {
  using terminal = openTerminal(user, args, { cols: 200 });
  for (const line of lines) await terminal.send(line);
  await terminal.idle();
  const shown = terminal.screen();
  terminal.type("\x04");
  return { code: await terminal.child.exited, shown };
}
