import type { Effect } from "../../core/effect.ts";
import { messageOf } from "../../core/errors.ts";
import type { CallGuard, Objection, ToolOutcome } from "../../core/feature.ts";
import type { Image } from "../../core/message.ts";
import type { Operation } from "../../core/operation.ts";
import type { ToolRun } from "../active-run.ts";
import { checkArguments } from "../input.ts";
import type { Pass } from "./gate.ts";

export interface Report extends ToolOutcome {
  /** What features add to the tool's own words. */
  remark?: string;
  images?: Image[];
}

/** Puts one call to the feature that guards calls, if there is one, and acts on its answers. */
export class Screen {
  readonly #run: ToolRun;
  readonly #pass: Pass;
  readonly #guard: CallGuard | undefined;
  #doubt: string | undefined;

  static async open(run: ToolRun, pass: Pass): Promise<Screen> {
    return new Screen(run, pass, await run.features.find((each) => each.guardCall)?.guardCall?.(run, pass.tool));
  }

  constructor(run: ToolRun, pass: Pass, guard: CallGuard | undefined) {
    this.#run = run;
    this.#pass = pass;
    this.#guard = guard;
  }

  /** The input that the call goes on with. Policy judges that, and the user is shown that. */
  async input(operation: Operation, given: unknown): Promise<unknown> {
    const rewritten = this.#take(await this.#guard?.screenInput(given)).input;
    if (!rewritten) return given;
    let input: unknown;
    try {
      input = checkArguments(operation, rewritten);
    } catch (error) {
      this.heed(`a hook's updatedInput does not fit the tool: ${messageOf(error)}`);
    }
    this.#pass.subject = operation.subject?.(input) ?? "";
    return this.input(operation, input);
  }

  async effects(effects: Effect[]): Promise<void> {
    if (this.#guard) this.#take(await this.#guard.screenEffects(effects));
  }

  /** Why the user must be asked, if they must and have not been. */
  takeDoubt(): string | undefined {
    const doubt = this.#doubt;
    this.#doubt = undefined;
    return doubt;
  }

  /** Throws if there is a refusal. */
  heed(refusal: string | undefined): void {
    if (!refusal) return;
    const ruling = { action: `use ${this.#pass.tool}`, rule: refusal };
    throw this.#run.gate.refuse(this.#pass, [ruling], "hook", "Heed the reason.");
  }

  /** The call has happened, so its result stands even if the guard fails now. */
  async review(report: Report): Promise<Report> {
    if (!this.#guard) return report;
    const { replacement, remark } = await this.#guard
      .review(report)
      .catch((error) => ({ replacement: undefined, remark: messageOf(error) }));
    const shown =
      replacement === undefined ? report : { text: replacement, isError: report.isError, details: report.details };
    return { ...shown, remark: [report.remark, remark].filter(Boolean).join("\n") };
  }

  #take(objection: Objection = {}): Objection {
    this.heed(objection.refusal);
    this.#doubt ??= objection.doubt;
    return objection;
  }
}
