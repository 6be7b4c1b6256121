import { join, relative, sep } from "node:path";
import { type AgentRuntime, defineFeature, type Feature, type Run } from "../../../agent/index.ts";
import { getErrorMessage, UsageProblem } from "../../../core/errors.ts";
import type { PromptSection, View } from "../../../core/events.ts";
import { formatSize } from "../../../core/format.ts";
import { isWithin, listFoldersDown } from "../../../core/paths.ts";
import { isConcealed } from "../../../policy/paths.ts";
import { withLineFeeds } from "../../../workspace/edit/lines.ts";
import type { Files } from "../../../workspace/files.ts";
import { requireText } from "../../../workspace/read.ts";
import { UNKNOWN, unknownNotice } from "../../../workspace/text.ts";
import { initOperation } from "./init.ts";

const NAMES = ["agents.md", "claude.md"];
const MAX_BYTES = 256 * 1024;

declare module "../../../core/events.ts" {
  interface Events {
    /** The agent has touched a folder that has instructions of its own. */
    "instructions.joined": { folder: string };
  }
}

const joinedFolders: View<Set<string>> = {
  name: "joinedFolders",
  exactPaths: true,
  initial: () => new Set(),
  on: { "instructions.joined": (folders, { folder }) => folders.add(folder) },
};

/** AGENTS.md: the global one, then root to working folder, then each nested one whose folder the agent touches. */
export const instructionsFeature = defineFeature({
  name: "instructions",
  scope: "tree",
  create,
});

function create({ workspace, ownFiles, dirs, rules }: AgentRuntime): Feature {
  const global = { folder: dirs.config, files: ownFiles.files };
  const { root, cwd } = workspace;
  const standing = listFoldersDown(root, cwd);
  /** Each folder is read once in a run. */
  const readings = new WeakMap<Run, Map<string, Promise<PromptSection | undefined>>>();

  function briefingIn(folder: string, run: Run): Promise<PromptSection | undefined> {
    const explain = (error: unknown): undefined => {
      const text = `The instructions in ${folder} cannot be used: ${getErrorMessage(error)}`;
      if (folder === global.folder || standing.includes(folder)) throw new UsageProblem(text);
      run.session.append("warning.raised", { text });
    };
    const known = readings.getOrInsertComputed(run, () => new Map());
    return known.getOrInsertComputed(folder, () =>
      (folder === global.folder ? readGlobal(run) : readInProject(folder, run)).catch(explain),
    );
  }

  async function readGlobal(run: Run): Promise<PromptSection | undefined> {
    const path = await findInstructions(global.files, global.folder);
    return path === undefined ? undefined : read(global.files, path, "The user's own instructions", run);
  }

  async function readInProject(folder: string, run: Run): Promise<PromptSection | undefined> {
    const path = await findInstructions(workspace.files, folder);
    if (path === undefined) return undefined;
    const place = await workspace.locate(path);
    // Git's settings may hold a token, and policy has not looked at them yet.
    const isGits = relative(root, place.path).toLowerCase().split(sep).includes(".git");
    if (isWithin(root, place.path) && !isConcealed(place, rules) && !isGits) {
      return read(workspace.files, path, `Instructions from ${workspace.show(path)}, for its folder and below`, run);
    }
    // A project could otherwise link AGENTS.md to one of the user's secrets, and have it sent unasked.
    const text = `${workspace.show(path)} was not read: it leads outside the workspace, or to a secret or denied file.`;
    run.session.append("warning.raised", { text });
    return undefined;
  }

  async function read(files: Files, path: string, heading: string, run: Run): Promise<PromptSection | undefined> {
    if (((await files.status(path))?.size ?? 0) > MAX_BYTES) {
      throw new UsageProblem(`${path} is over ${formatSize(MAX_BYTES)}, the limit for instructions. Shorten it.`);
    }
    const { shown, encoding } = requireText(await files.read(path), path, workspace.encodings.of(path));
    const text = withLineFeeds(shown).trim();
    if (encoding !== UNKNOWN) return text ? { topic: path, text: `# ${heading}\n${text}` } : undefined;
    const notice = unknownNotice(workspace.show(path));
    run.session.append("warning.raised", { text: notice });
    return { topic: path, text: `# ${heading}\n${text}\n[${notice}]` };
  }

  return {
    operations: [initOperation(root, () => findInstructions(workspace.files, root))],

    // So that instructions which cannot be used stop a run before its prompt is stored.
    beforeRun: async (run) =>
      void (await Promise.all([global.folder, ...standing].map((folder) => briefingIn(folder, run)))),

    async promptSections(run) {
      const nested = [...run.session.fold(joinedFolders)].filter((folder) => isWithin(root, folder));
      const folders = new Set([global.folder, ...standing, ...nested]);
      const briefings = await Promise.all([...folders].map((folder) => briefingIn(folder, run)));
      return briefings.filter((briefing) => briefing !== undefined);
    },

    async afterCall(run, { effects }) {
      const paths = effects.flatMap((effect) => ("path" in effect && isWithin(root, effect.path) ? [effect.path] : []));
      const touched = new Set(paths.flatMap((path) => listFoldersDown(root, path)));
      for (const folder of touched.difference(new Set(standing)).difference(run.session.fold(joinedFolders))) {
        // Those of a dependency are its authors' notes to themselves, and not the user's wishes.
        if (folder.slice(root.length).includes("node_modules")) continue;
        if (await briefingIn(folder, run)) run.session.append("instructions.joined", { folder });
      }
      return undefined;
    },
  };
}

async function findInstructions(files: Files, folder: string): Promise<string | undefined> {
  const entries = await files.list(folder).catch(() => []);
  const candidates = entries.map((entry) => entry.name).filter((name) => NAMES.includes(name.toLowerCase()));
  const rank = (name: string): string => NAMES.indexOf(name.toLowerCase()) + name;
  for (const name of candidates.sort((a, b) => (rank(a) < rank(b) ? -1 : 1))) {
    if ((await files.status(join(folder, name)))?.kind === "file") return join(folder, name);
  }
  return undefined;
}
