import { binary } from "../../scripts/binary.ts";
import { type User, until } from "./bmo.ts";

/** The compiled binary in a real PTY. */
export function openTerminal(user: User, args: string[] = []) {
  const decoder = new TextDecoder();
  let raw = "";
  let seenTo = 0;
  const child = Bun.spawn([binary, ...args], {
    cwd: user.cwd,
    env: { TERM: "xterm-256color", ...user.env },
    terminal: {
      cols: 100,
      rows: 30,
      data(_, bytes) {
        raw += decoder.decode(bytes, { stream: true });
      },
    },
  });
  const text = () => Bun.stripANSI(raw).replaceAll("\r", "");
  const type = (keys: string) => child.terminal?.write(keys);

  /** Waits for text that comes after the last text waited for. */
  async function see(expected: string) {
    await until(
      () => text().includes(expected, seenTo),
      () => `${JSON.stringify(expected)} in:\n${text()}`,
    );
    seenTo = text().indexOf(expected, seenTo) + expected.length;
  }

  return {
    child,
    text,
    raw: () => raw,
    type,
    see,
    async send(line: string) {
      await see("> ");
      type(`${line}\r`);
    },
    /** Answers as a person does: having paused to read the question. */
    async answer(key: string, pauseMs = 400) {
      await see("Allow? ");
      await Bun.sleep(pauseMs);
      type(`${key}\r`);
    },
    [Symbol.dispose]() {
      child.kill("SIGKILL");
      child.terminal?.close();
    },
  };
}
