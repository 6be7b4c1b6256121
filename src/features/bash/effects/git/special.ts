import { basename, dirname, join } from "node:path";
import { isWithin } from "../../../../core/paths.ts";
import { listOf, type Scene } from "../command.ts";
import { configFilesOf, repositoriesAbove, userSettings } from "./repository.ts";
import { holdsCredential, readSettings, valuesOf } from "./settings.ts";

const HOOKS = listOf(`applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
  commit-msg post-commit pre-rebase post-checkout post-merge pre-push post-rewrite pre-auto-gc post-index-change
  reference-transaction`);

/** Tells policy which places the settings of the workspace's repository, and the user's, make protected or secret. */
export async function learnGitPlaces(scene: Scene): Promise<void> {
  const { rules, workspace } = scene;
  const [repository] = await repositoriesAbove(rules.root, scene);
  const files = repository ? configFilesOf(repository) : [];
  const own = (await readSettings(files, scene)) ?? [];
  const settings = [...(await userSettings(scene)), ...own];
  const located = async (names: string[]): Promise<string[]> => {
    const from = repository?.top ?? rules.root;
    const places = await Promise.all(names.map((name) => workspace.locate(name, from).catch(() => undefined)));
    return places.flatMap((place) => place?.path ?? []);
  };

  const credentials: string[] = [];
  for (const file of own.some(holdsCredential) ? [...files, ...valuesOf("include.path", own)] : []) {
    if ((await readSettings([file], scene))?.some(holdsCredential)) credentials.push(file);
  }
  const hookFolders = await located(
    valuesOf("core.hookspath", settings).filter((name) => !/^(\/dev\/null)?$/.test(name)),
  );
  rules.gitPlaces = {
    included: await located(valuesOf("include.path", settings)),
    hooks: hookFolders.flatMap((folder) => hooksIn(folder, rules.root)),
    credentials: await located(credentials),
  };
}

function hooksIn(folder: string, root: string): string[] {
  // Husky's `_` holds stubs, each of which runs the script of its name in the folder above.
  if (basename(folder) === "_") return [folder, ...hooksIn(dirname(folder), root)];
  return isWithin(folder, root) ? HOOKS.map((name) => join(folder, name)) : [folder];
}
