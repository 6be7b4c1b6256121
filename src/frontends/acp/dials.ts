import type { SessionConfigOption, SessionModeState } from "@agentclientprotocol/sdk";
import type { SessionClient } from "../../api/index.ts";
import { UsageProblem } from "../../core/errors.ts";
import type { View } from "../../core/events.ts";
import type { Choice } from "../../core/format.ts";
import type { Effort } from "../../core/model.ts";
import { badParams } from "./editor.ts";

const UNSET = "default";

/** Each is a run setting, and the slash command of that name knows its choices. */
const DIALS = [
  { id: "mode", name: "Mode", category: "mode" },
  { id: "model", name: "Model", category: "model" },
  { id: "effort", name: "Effort", category: "thought_level" },
] as const;

/** That of the session's latest request. */
export const lastEffort: View<{ effort?: Effort }> = {
  name: "lastEffort",
  initial: () => ({}),
  on: { "model.asked": (state, { effort, summary }) => summary || Object.assign(state, { effort }) },
};

/** The settings that an editor shows as pickers. */
export class Dials {
  readonly #seat: SessionClient;
  readonly #choices = new Map<string, Choice[]>();

  constructor(seat: SessionClient) {
    this.#seat = seat;
  }

  async readChoices(): Promise<void> {
    const { project, session } = this.#seat;
    for (const { id } of DIALS) {
      const unset = id === "effort" ? [{ value: UNSET, hint: "as the model likes" }] : [];
      this.#choices.set(id, [...unset, ...(await project.choices(project.operation(id), { session }))]);
    }
  }

  modes(): SessionModeState {
    const availableModes = this.#offered("mode").map(({ value, ...rest }) => ({ id: value, ...rest }));
    return { currentModeId: this.#current("mode"), availableModes };
  }

  options(): SessionConfigOption[] {
    return DIALS.map((dial) => ({
      ...dial,
      type: "select",
      currentValue: this.#current(dial.id),
      options: this.#offered(dial.id),
    }));
  }

  /** The run settings that a choice stands for. */
  async changesFor(id: string, value: string): Promise<Record<string, unknown>> {
    const dial = DIALS.find((each) => each.id === id);
    if (!dial) throw badParams(`There is no option "${id}". Use ${[...this.#choices.keys()].join(", ")}.`);
    if (id === "effort" && value === UNSET) return { effort: undefined };
    const operation = this.#seat.project.operation(dial.id);
    const key = operation.names.slash?.match(/\[(\w+)\]/)?.[1] ?? "";
    try {
      return operation.sets?.(await this.#seat.invoke(operation, { [key]: value })) ?? {};
    } catch (error) {
      throw error instanceof UsageProblem ? badParams(error.message) : error;
    }
  }

  #current(id: string): string {
    if (id === "model" || id === "mode") return this.#seat[id];
    return String(this.#seat.settings[id] ?? UNSET).toLowerCase();
  }

  /** A model that no list has can be in use all the same. */
  #offered(id: string): { value: string; name: string; description?: string }[] {
    const current = this.#current(id);
    const choices = this.#choices.get(id) ?? [];
    const all: Choice[] = choices.some(({ value }) => value === current) ? choices : [{ value: current }, ...choices];
    return all.map(({ value, label = value, hint }) => ({ value, name: label, description: hint }));
  }
}
