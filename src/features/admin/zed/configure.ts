import { dirname, resolve } from "node:path";
import type { AgentRuntime } from "../../../agent/index.ts";
import { type Environment, getOwnCommand } from "../../../config/dirs.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { newId } from "../../../core/hash.ts";
import type { Files } from "../../../workspace/files.ts";
import { encodeText } from "../../../workspace/text.ts";
import { settingsFile } from "./location.ts";
import { type LeftAlone, readSettings, withEntries } from "./settings.ts";

export interface Configured {
  settings_file: string;
  outcome: "created" | "updated" | "unchanged";
  left_alone: LeftAlone[];
  command: string;
}

type Added = Pick<Configured, "outcome" | "left_alone">;

export async function configure({ ownFiles }: AgentRuntime, env: Environment, named?: string): Promise<Configured> {
  const file = named ? resolve(ownFiles.cwd, named) : settingsFile(env);
  const launch = getOwnCommand();
  try {
    return { settings_file: file, ...(await addEntries(ownFiles.files, file, launch)), command: launch.join(" ") };
  } catch (error) {
    throw new Problem(
      `${file} was not configured: ${getErrorMessage(error)}. ` +
        "Fix that and try again, or add by hand what `bmo zed print-config` prints.",
    );
  }
}

async function addEntries(disk: Files, file: string, launch: string[]): Promise<Added> {
  const path = await disk.realPath(file);
  const { text, hash } = readSettings(path);
  const { text: updated, leftAlone: left_alone } = withEntries(text.exact, launch);
  if (updated === text.exact) return { outcome: "unchanged", left_alone };

  const bytes = encodeText(updated, text);
  await disk.create(dirname(path), { kind: "folder" });
  const outcome = await disk.replace({ path, bytes, expected: hash, draft: `${path}.${newId("draft")}` });
  if (outcome === "changed") throw new Problem("another program changed it meanwhile");
  // A file with hard links, or one that is mounted by itself, cannot be swapped.
  if (outcome === "pinned") await disk.overwrite(path, bytes, undefined);
  return { outcome: hash === null ? "created" : "updated", left_alone };
}
