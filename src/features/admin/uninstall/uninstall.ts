import { rmSync } from "node:fs";
import { basename, dirname } from "node:path";
import { unescape as decoded } from "node:querystring";
import { type AgentRuntime, type Call, confirmChange } from "../../../agent/index.ts";
import type { Environment } from "../../../config/dirs.ts";
import { Conflict, getErrorMessage, Problem } from "../../../core/errors.ts";
import { type Keychain, KeyStore } from "../../../providers/credentials.ts";
import { treeOf } from "./disk.ts";
import { deleteExecutable } from "./program.ts";
import { listed, renderLeft, type Uninstalled } from "./render.ts";
import { signsOfRunning } from "./running.ts";
import { type Survey, survey } from "./survey.ts";

export interface Wish {
  dry_run: boolean;
  yes?: boolean;
  keep_data: boolean;
}

export async function uninstall(wish: Wish, call: Call, agent: AgentRuntime): Promise<Uninstalled> {
  const { env } = agent.options;
  const found = survey(agent, wish.keep_data);
  const paths = pathsOf(found);
  const running = signsOfRunning(env);
  const keychain_keys = found.keychainMarkers.map(providerOf);
  const report = { dry_run: wish.dry_run, paths, keychain_keys, left: found.left, running };
  if (wish.dry_run) return report;

  refuseWhile(running);
  if (!wish.yes && paths.length > 0) {
    await confirmChange(call, describe(found, wish.keep_data), "Uninstall bmo?", "this cannot be undone");
    refuseWhile(signsOfRunning(env));
    if (!Bun.deepEquals(pathsOf(survey(agent, wish.keep_data)), paths)) {
      throw new Conflict("bmo's folders changed while it waited, so nothing was deleted. Run bmo uninstall again.");
    }
  }
  await emptyKeychain(found.keychainMarkers);
  deleteAll(found, env);
  return report;
}

function pathsOf({ doomed, executable }: Survey): string[] {
  return [...doomed.flatMap(treeOf), ...(executable ? [executable] : [])];
}

function refuseWhile(running: string[]): void {
  if (running.length === 0) return;
  const advice = "End each REPL, run and server, and any editor that started bmo. Then try again.";
  throw new Conflict(`${listed("bmo is running, so nothing was deleted", running)}\n${advice}`);
}

function describe({ doomed, executable, keychainMarkers, writings, left }: Survey, keepsData: boolean): string {
  const loss = "All sessions go, with their staged edits and open proposals, and so do memories and keys.";
  return [
    listed("This deletes", [...doomed, ...(executable ? [executable] : [])]),
    listed("Among that is your own writing", writings),
    listed("It removes these keys from the keychain", keychainMarkers.map(providerOf)),
    renderLeft(left),
    keepsData ? "" : `${loss}\n--keep-data keeps them, and the config.`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** It must come before any file is deleted, since only the markers tell which keys are there. */
export async function emptyKeychain(markers: string[], keychain?: Keychain): Promise<void> {
  for (const marker of markers) {
    const store = new KeyStore(dirname(dirname(marker)), keychain);
    await store.remove({ provider: providerOf(marker), place: "keychain" }).catch((error) => {
      throw new Problem(`${getErrorMessage(error)} To leave that key there, delete ${marker}. bmo is still installed.`);
    });
  }
}

function providerOf(marker: string): string {
  return decoded(basename(marker, ".keychain"));
}

/** The executable goes last, and only after all else has, so that a failed attempt can be repeated. */
function deleteAll({ doomed, executable }: Survey, env: Environment): void {
  const faults: string[] = [];
  const attempt = (path: string, work: () => void): void => {
    try {
      work();
    } catch (error) {
      faults.push(`${path}: ${getErrorMessage(error)}`);
    }
  };
  for (const path of doomed) attempt(path, () => rmSync(path, { recursive: true, force: true }));
  if (executable && faults.length === 0) attempt(executable, () => deleteExecutable(executable, env));
  if (faults.length > 0) {
    throw new Problem(`${listed("These could not be deleted", faults)}\nMend that, and run bmo uninstall again.`);
  }
}
