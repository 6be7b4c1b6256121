import type { Call } from "../../../../agent/index.ts";
import type { Environment } from "../../../../config/dirs.ts";
import { Problem } from "../../../../core/errors.ts";
import { downloadModel } from "./download.ts";
import { Hub } from "./hub.ts";
import { filesIn, type Location, NEEDED_FILES } from "./location.ts";
import { loadModel } from "./model.ts";

export interface Downloaded {
  model: string;
  folder: string;
  /** False if it was there and intact. */
  downloaded: boolean;
}

/** `bmo embedding download`. It also mends a damaged copy, and shows that the model loads. */
export async function downloadForUser(location: Location, env: Environment, call: Call): Promise<Downloaded> {
  const { name, folder, isOnHub } = location;
  const progress = (text: string): void => void (process.stderr.isTTY && process.stderr.write(`\r\x1b[K${text}`));
  try {
    const hub = (): Hub => new Hub(name, env, (effects) => call.authorize(effects));
    const downloaded = isOnHub && (await downloadModel(location, hub(), { signal: call.signal, progress }));
    const files = filesIn(folder);
    if (!files) throw new Problem(`${folder} holds no model. Put ${NEEDED_FILES} there, or name a model on the hub.`);
    await loadModel(files);
    return { model: name, folder, downloaded };
  } finally {
    progress("");
  }
}
