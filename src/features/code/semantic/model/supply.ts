import type { Call } from "../../../../agent/index.ts";
import type { Environment } from "../../../../config/dirs.ts";
import { Problem } from "../../../../core/errors.ts";
import { unlessAborted } from "../../../../core/waiting.ts";
import { filesIn, type Location, type ModelFiles, NEEDED_FILES } from "./location.ts";

const ADVICE = "The user can get it with `bmo embedding download`.";

export type Asker = Pick<Call, "signal" | "authorize"> & { progress(text: string): void };

/** Gets the model for a search. It is asked for once: after a refusal or a failure, it is only looked for on disk. */
export class Supply {
  readonly #location: Location;
  readonly #env: Environment;
  #attempt: Promise<void> | undefined;

  constructor(location: Location, env: Environment) {
    this.#location = location;
    this.#env = env;
  }

  /** Throws a `Problem` that says why there is none. */
  async files(asker: Asker): Promise<ModelFiles> {
    const { folder, isOnHub } = this.#location;
    if (isOnHub && !filesIn(folder)) {
      this.#attempt ??= this.#download(asker);
      await unlessAborted(this.#attempt, asker.signal);
    }
    const files = filesIn(folder);
    if (files) return files;
    if (isOnHub) throw new Problem(`The embedding model is not on disk. ${ADVICE}`);
    throw new Problem(`${folder} holds no model. Point options.embedding.model at a folder with ${NEEDED_FILES}.`);
  }

  async #download(asker: Asker): Promise<void> {
    const [{ Hub }, { downloadModel }] = await Promise.all([import("./hub.ts"), import("./download.ts")]);
    try {
      const hub = new Hub(this.#location.name, this.#env, (effects) => asker.authorize(effects));
      // First, so that the time that the user takes to answer is not held against the hub.
      await asker.authorize([hub.effect]);
      await downloadModel(this.#location, hub, asker);
    } catch (error) {
      if (asker.signal.aborted) this.#attempt = undefined;
      else throw error instanceof Problem ? new Problem(`${error.message} ${ADVICE}`) : error;
    }
  }
}
