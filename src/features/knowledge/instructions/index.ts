// Gives the model the AGENTS.md files: the global one, those from the root to the working folder, and each nested one
// whose folder it touches. `/init` has the agent write one.
import { join, relative, sep } from "node:path";
import * as v from "valibot";
import {
  type AgentRuntime,
  defineFeature,
  type Feature,
  type Operation,
  operation,
  type Run,
} from "../../../agent/index.ts";
import { getErrorMessage, UsageProblem } from "../../../core/errors.ts";
import type { PromptSection, View } from "../../../core/events.ts";
import { formatSize } from "../../../core/format.ts";
import { isWithin, listFoldersDown } from "../../../core/paths.ts";
import { isConcealed } from "../../../policy/paths.ts";
import type { Files } from "../../../workspace/files.ts";
import { withLineFeeds } from "../../../workspace/lines.ts";
import { requireText } from "../../../workspace/read.ts";
import { describeUnknownEncoding, UNKNOWN_ENCODING } from "../../../workspace/text.ts";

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

const INIT_PROMPT = `Study the repository first: its README, manifests, build and CI scripts, linter settings, a few typical source and test files, recent commits, and any rules for other agents (CLAUDE.md, .cursorrules, .cursor/rules, .github/copilot-instructions.md).

The file is read at the start of every session, so keep to what a capable newcomer would get wrong or be slow to find:
- the exact commands to build, check and test, and to run a single test;
- how the main parts fit together, where one file cannot show it;
- conventions that differ from the language's usual ones, and that no tool enforces;
- traps, such as generated files or steps that must come in order.

Aim for under 50 lines. Leave out general advice, lists of files and secrets. State only what you found in the repository, and if it holds too little, say so and write nothing. Change no other file.`;

export const instructionsFeature = defineFeature({ name: "instructions", scope: "tree", create });

function create({ workspace, ownFiles, dirs, rules }: AgentRuntime): Feature {
  const global = { folder: dirs.config, files: ownFiles.files };
  const { root, cwd } = workspace;
  const ancestors = listFoldersDown(root, cwd);
  /** Each folder is read once in a run. */
  const cache = new WeakMap<Run, Map<string, Promise<PromptSection | undefined>>>();

  function getSection(folder: string, run: Run): Promise<PromptSection | undefined> {
    const explain = (error: unknown): undefined => {
      const text = `The instructions in ${folder} cannot be used: ${getErrorMessage(error)}`;
      if (folder === global.folder || ancestors.includes(folder)) throw new UsageProblem(text);
      run.session.append("warning.raised", { text });
    };
    const known = cache.getOrInsertComputed(run, () => new Map());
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
    if (encoding !== UNKNOWN_ENCODING) return text ? { topic: path, text: `# ${heading}\n${text}` } : undefined;
    const notice = describeUnknownEncoding(workspace.show(path));
    run.session.append("warning.raised", { text: notice });
    return { topic: path, text: `# ${heading}\n${text}\n[${notice}]` };
  }

  return {
    operations: [createInitOperation(root, () => findInstructions(workspace.files, root))],

    // Instructions are read now, so that any which cannot be used stop the run before its prompt is stored.
    beforeRun: async (run) =>
      void (await Promise.all([global.folder, ...ancestors].map((folder) => getSection(folder, run)))),

    async promptSections(run) {
      const nested = [...run.session.fold(joinedFolders)].filter((folder) => isWithin(root, folder));
      const folders = new Set([global.folder, ...ancestors, ...nested]);
      const sections = await Promise.all([...folders].map((folder) => getSection(folder, run)));
      return sections.filter((section) => section !== undefined);
    },

    async afterCall(run, { effects }) {
      const paths = effects.flatMap((effect) => ("path" in effect && isWithin(root, effect.path) ? [effect.path] : []));
      const touched = new Set(paths.flatMap((path) => listFoldersDown(root, path)));
      for (const folder of touched.difference(new Set(ancestors)).difference(run.session.fold(joinedFolders))) {
        // A dependency's instructions are its authors' notes to themselves, and not the user's wishes.
        if (folder.slice(root.length).includes("node_modules")) continue;
        if (await getSection(folder, run)) run.session.append("instructions.joined", { folder });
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

/** `findExisting` gives the path of the instructions that the root has now. */
function createInitOperation(root: string, findExisting: () => Promise<string | undefined>): Operation {
  return operation({
    summary: "Have the agent write AGENTS.md, or improve it",
    input: v.object({ focus: v.optional(v.string()) }),
    names: { slash: "init [focus]" },
    async run({ focus }) {
      const parts = [describeGoal(root, await findExisting()), INIT_PROMPT, focus && `The user adds: ${focus}`];
      return { text: parts.filter(Boolean).join("\n\n") };
    },
    render: () => "",
    prompts: (task) => task,
  });
}

function describeGoal(root: string, existing: string | undefined): string {
  if (existing && /agents\.md$/i.test(existing)) {
    return `Improve ${existing}. Keep its authors' rules and wording, correct what is out of date, and add what is missing.`;
  }
  const write = `Write ${join(root, "AGENTS.md")}, the instructions for coding agents in this repository.`;
  return existing ? `${write} It will be read in place of ${existing}, so carry over all that holds there.` : write;
}
