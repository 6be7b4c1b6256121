import type { ShellState } from "../state/shell.ts";

const DEFAULT_FORMAT = "\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS";
const POSIX_FORMAT = "real %2R\nuser %2U\nsys %2S";

export function formatSeconds(seconds: number, places: number, withMinutes: boolean): string {
  return withMinutes ? `${Math.floor(seconds / 60)}m${(seconds % 60).toFixed(places)}s` : seconds.toFixed(places);
}

function clocks(shell: ShellState): { R: number; U: number; S: number } {
  const [own, children] = [process.cpuUsage(), shell.system.childrenCpu()];
  return { R: performance.now() / 1e3, U: (own.user + children.user) / 1e6, S: (own.system + children.system) / 1e6 };
}

/** The `time` keyword. */
export async function timed(shell: ShellState, isPosix: boolean, run: () => Promise<number>): Promise<number> {
  const before = clocks(shell);
  const status = await run();
  const after = clocks(shell);
  const spent = (clock: "R" | "U" | "S"): number => after[clock] - before[clock];
  const format = isPosix ? POSIX_FORMAT : (shell.variables.text("TIMEFORMAT") ?? DEFAULT_FORMAT);
  const report = format.replace(/%(?:%|P|(\d?)(l?)([RUS]))/g, (whole, places, long, clock) => {
    if (whole === "%%") return "%";
    if (whole === "%P") return ((100 * (spent("U") + spent("S"))) / spent("R")).toFixed(2);
    return formatSeconds(spent(clock), Math.min(3, Number(places || 3)), long === "l");
  });
  if (format !== "") await shell.print(`${report}\n`, 2);
  return status;
}
