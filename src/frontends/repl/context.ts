// This file holds the context that the REPL's commands and turns share, and shows their progress and a session's recap.
import { basename } from "node:path";
import { readUsageStatus, recap, SessionClient, type UsageStatus } from "../../api/index.ts";
import { toPrintable } from "../terminal/output.ts";
import type { TerminalUi } from "./ui.ts";

/** This context is passed to everything that executes a line. */
export interface Repl {
  client: ReplClient;
  ui: TerminalUi;
  /** This signal fires when the REPL is told to end. */
  quitting: AbortSignal;
}

interface ActivityView {
  rows(): string[];
  queued?(): string[];
  /** Takes a line entered meanwhile. If it returns false, the line waits until the work is over. */
  accept?(line: string): boolean;
}

/** This session client also keeps the figures for the status line. */
export class ReplClient extends SessionClient {
  #usage: UsageStatus = { contextShare: null, costUsd: null };

  async refreshUsage(): Promise<void> {
    await this.refresh();
    this.#usage = readUsageStatus(this.project.session(this.session));
  }

  /** In a narrow window, the model's name is shortened first. */
  formatStatusLine(columns: number): string {
    const { contextShare, costUsd } = this.#usage;
    const { mode } = this;
    const { agent = "coder", effort } = this.settings;
    const context = contextShare !== null && `${Math.round(100 * contextShare)}%`;
    const cost = costUsd ? `$${costUsd.toFixed(costUsd < 0.1 ? 3 : 2)}` : undefined;
    const join = (...parts: unknown[]): string => toPrintable(parts.filter(Boolean).join(" · "));
    const full = join(this.model, effort, agent !== "coder" && agent, mode, context && `${context} of context`, cost);
    if (Bun.stringWidth(full) <= columns) return full;
    const rest = join(mode, context, cost);
    return join(basename(this.model).slice(0, Math.max(8, columns - rest.length - 3)), rest);
  }
}

/** Shows work while it lasts, with a clock. Esc fires the signal that the work is given. */
export async function withActivity<Result>(
  { ui, quitting }: Repl,
  view: ActivityView,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const interruption = new AbortController();
  const signal = AbortSignal.any([interruption.signal, quitting]);
  let seconds = 0;
  const clock = setInterval(() => {
    if (ui.dialog) return;
    if (seconds++ === 0 && ui.screen.isDumb) ui.print(formatState());
    ui.screen.refresh();
  }, 1000);
  const formatState = (): string => (signal.aborted ? "Stopping…" : `Working… ${formatElapsed(seconds)}Esc to stop`);
  ui.activity = {
    rows: () => [...view.rows(), "", ui.colors.dim(formatState())],
    queued: () => view.queued?.() ?? [],
    interrupt: () => interruption.abort(),
    accept: (line) => view.accept?.(line) || ui.waiting.push(line),
  };
  ui.screen.refresh();
  try {
    return await work(signal);
  } finally {
    clearInterval(clock);
    ui.activity = undefined;
    if (signal.aborted) ui.restoreDraft([]);
    else ui.ringIfAway();
  }
}

function formatElapsed(seconds: number): string {
  if (seconds === 0) return "";
  return `${seconds < 60 ? "" : `${Math.floor(seconds / 60)}m `}${seconds % 60}s · `;
}

/** Reminds the user where a resumed session stood. */
export async function printRecap({ client, ui }: Repl): Promise<void> {
  for (const { role, text } of client.project.session(client.session).fold(recap)) {
    if (role === "user") ui.echo(text);
    else ui.print(["", ...ui.renderMarkdown(text)].join("\n"));
  }
  if (client.project.readMode(client.session).awaits_approval) {
    ui.print(`\n${ui.colors.cyan("A plan waits for approval. /plan shows it, and /approve carries it out.")}`);
  }
}
