// The mode, model and effort of a session, which an editor shows as pickers.
import type { SessionConfigOption, SessionModeState } from "@agentclientprotocol/sdk";
import type { SessionClient } from "../../api/index.ts";
import { UsageProblem } from "../../core/errors.ts";
import type { View } from "../../core/events.ts";
import type { Choice } from "../../core/format.ts";
import type { Effort } from "../../core/model.ts";
import { badParams } from "./editor.ts";

const UNSET = "default";

/** Each option is a run setting, and the operation with that id knows its choices. */
const OPTIONS = [
  { id: "mode", name: "Mode", category: "mode" },
  { id: "model", name: "Model", category: "model" },
  { id: "effort", name: "Effort", category: "thought_level" },
] as const;

/** Finds the effort of the session's latest request. */
export const lastEffort: View<{ effort?: Effort }> = {
  name: "lastEffort",
  initial: () => ({}),
  on: { "model.asked": (state, { effort, summary }) => summary || Object.assign(state, { effort }) },
};

export class ConfigOptions {
  readonly #client: SessionClient;
  readonly #choices = new Map<string, Choice[]>();

  constructor(client: SessionClient) {
    this.#client = client;
  }

  async readChoices(): Promise<void> {
    const { project, session } = this.#client;
    for (const { id } of OPTIONS) {
      const unset = id === "effort" ? [{ value: UNSET, hint: "as the model likes" }] : [];
      this.#choices.set(id, [...unset, ...(await project.choices(project.operation(id), { session }))]);
    }
  }

  describeModes(): SessionModeState {
    const availableModes = this.#listOffered("mode").map(({ value, ...rest }) => ({ id: value, ...rest }));
    return { currentModeId: this.#getCurrent("mode"), availableModes };
  }

  describeOptions(): SessionConfigOption[] {
    return OPTIONS.map((option) => ({
      ...option,
      type: "select",
      currentValue: this.#getCurrent(option.id),
      options: this.#listOffered(option.id),
    }));
  }

  /** Converts a choice to the run settings that it stands for. */
  async toSettings(id: string, value: string): Promise<Record<string, unknown>> {
    const option = OPTIONS.find((each) => each.id === id);
    if (!option) throw badParams(`There is no option "${id}". Use ${[...this.#choices.keys()].join(", ")}.`);
    if (id === "effort" && value === UNSET) return { effort: undefined };
    const operation = this.#client.project.operation(option.id);
    const key = operation.names.slash?.match(/\[(\w+)\]/)?.[1] ?? "";
    try {
      return operation.sets?.(await this.#client.invoke(operation, { [key]: value })) ?? {};
    } catch (error) {
      throw error instanceof UsageProblem ? badParams(error.message) : error;
    }
  }

  #getCurrent(id: string): string {
    if (id === "model" || id === "mode") return this.#client[id];
    return String(this.#client.settings[id] ?? UNSET).toLowerCase();
  }

  /** A model that no list has can be in use all the same. */
  #listOffered(id: string): { value: string; name: string; description?: string }[] {
    const current = this.#getCurrent(id);
    const choices = this.#choices.get(id) ?? [];
    const all: Choice[] = choices.some(({ value }) => value === current) ? choices : [{ value: current }, ...choices];
    return all.map(({ value, label = value, hint }) => ({ value, name: label, description: hint }));
  }
}
