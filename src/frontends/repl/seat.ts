import { basename } from "node:path";
import { readUsageStatus, SessionClient, type UsageStatus } from "../../api/index.ts";
import { printable } from "../terminal/text.ts";

/** A seat with a status line. */
export class ReplSeat extends SessionClient {
  #gauges: UsageStatus = { contextShare: null, costUsd: null };

  async readGauges(): Promise<void> {
    await this.refresh();
    this.#gauges = readUsageStatus(this.project.session(this.session));
  }

  /** In a narrow window the model's name gives way. */
  statusLine(columns: number): string {
    const { contextShare, costUsd } = this.#gauges;
    const { mode } = this;
    const { agent = "coder", effort } = this.settings;
    const context = contextShare !== null && `${Math.round(100 * contextShare)}%`;
    const cost = costUsd ? `$${costUsd.toFixed(costUsd < 0.1 ? 3 : 2)}` : undefined;
    const join = (...parts: unknown[]): string => printable(parts.filter(Boolean).join(" · "));
    const full = join(this.model, effort, agent !== "coder" && agent, mode, context && `${context} of context`, cost);
    if (Bun.stringWidth(full) <= columns) return full;
    const rest = join(mode, context, cost);
    return join(basename(this.model).slice(0, Math.max(8, columns - rest.length - 3)), rest);
  }
}
