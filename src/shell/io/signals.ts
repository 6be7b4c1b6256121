import { constants } from "node:os";

const SYNONYMS = new Set(["SIGIOT", "SIGPOLL", "SIGUNUSED"]);

function listSignals(): Map<number, string> {
  const named = Object.entries(constants.signals).filter(([name]) => !SYNONYMS.has(name));
  const signals = new Map(named.map(([name, number]) => [number, name.slice("SIG".length)]));
  for (let step = 0; process.platform === "linux" && step <= 30; step++) {
    const name = step <= 15 ? `RTMIN+${step}` : `RTMAX-${30 - step}`;
    signals.set(34 + step, name.replace(/[+-]0$/, ""));
  }
  return new Map([...signals].sort(([left], [right]) => left - right));
}

/** Names without `SIG`, by number. */
export const SIGNAL_NAMES: ReadonlyMap<number, string> = listSignals();

export const { SIGINT, SIGKILL, SIGTERM, SIGPIPE = 13 } = constants.signals;

/** The number of `TERM`, `sigterm` or `15`. */
export function signalNumber(spelling: string): number | undefined {
  if (/^\s*\+?\d+\s*$/.test(spelling)) return SIGNAL_NAMES.has(Number(spelling)) ? Number(spelling) : undefined;
  const wanted = spelling.toUpperCase().replace(/^SIG/, "");
  return [...SIGNAL_NAMES].find(([, name]) => name === wanted)?.[0];
}

export function isFatalByDefault(signal: number): boolean {
  return !/^(CHLD|CONT|URG|WINCH|STOP|TSTP|TTIN|TTOU)$/.test(SIGNAL_NAMES.get(signal) ?? "");
}
