// Finds the user's and the project's skills, and says why any of them cannot be used.
import { basename, join } from "node:path";
import type { AgentRuntime } from "../../../agent/index.ts";
import type { Place } from "../../../core/effect.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { listFoldersDown } from "../../../core/paths.ts";
import { findDenial, isConcealed, listSkillFolders } from "../../../policy/paths.ts";
import {
  dedupeByName,
  isMarkdown,
  listResourcePaths,
  type ResourceDir,
  readBooleanField,
  readDocument,
  readTextField,
} from "../../../workspace/resources.ts";

const PROJECT_FOLDERS = [".bmo/skills", ".agents/skills", ".claude/skills"];
const MAX_NAME_LENGTH = 64;

export interface Skill {
  name: string;
  description: string;
  /** This is the path of the skill's SKILL.md. */
  path: string;
  source: ResourceDir["source"];
  /** Only the user starts a manual skill, so the model is not told of it. */
  manual: boolean;
  /** The notice says why the description may be garbled. */
  notice?: string;
}

export interface SkillLibrary {
  skills: Skill[];
  broken: { path: string; cause: string }[];
}

/** The user's own skills come first, and then the project's, from the working folder up. */
export async function findSkills({ rules, workspace, ownFiles }: AgentRuntime): Promise<SkillLibrary> {
  const isDenied = (place: Place): boolean => findDenial(place, rules) !== undefined;
  const conceals = (place: Place): boolean => isConcealed(place, rules);
  const own = listSkillFolders(rules);
  const inProject = listFoldersDown(workspace.root, workspace.cwd)
    .reverse()
    .flatMap((folder) => PROJECT_FOLDERS.map((name) => join(folder, name)))
    .filter((folder) => !own.includes(folder));
  const dirs = [
    ...own.map((folder): ResourceDir => ({ folder, source: "user", workspace: ownFiles, isConcealed: isDenied })),
    ...inProject.map((folder): ResourceDir => ({ folder, source: "project", workspace, isConcealed: conceals })),
  ];
  const found = await Promise.all(dirs.map(readSkills));
  return {
    skills: dedupeByName(found.flatMap(({ skills }) => skills)),
    broken: found.flatMap(({ broken }) => broken),
  };
}

async function readSkills(dir: ResourceDir): Promise<SkillLibrary> {
  const library: SkillLibrary = { skills: [], broken: [] };
  function noteBroken(path: string, error: unknown): [] {
    library.broken.push({ path, cause: getErrorMessage(error) });
    return [];
  }
  const entries = await listResourcePaths(dir).catch((error) => noteBroken(dir.folder, error));
  for (const entry of entries) {
    library.skills.push(...(await readSkill(dir, entry).catch((error) => noteBroken(entry, error))));
  }
  return library;
}

/** Returns no skill for a file that was never meant as one. */
async function readSkill(dir: ResourceDir, folder: string): Promise<Skill[]> {
  const { files } = dir.workspace;
  const status = await files.status(folder);
  if (!status) throw new Problem("It is a link to nothing. Mend or remove it.");
  if (status.kind !== "folder") {
    if (!isMarkdown(folder) || basename(folder).toLowerCase() === "readme.md") return [];
    throw new Problem("A skill is a folder. Move this file into one, as SKILL.md.");
  }
  const names = (await files.list(folder)).map(({ name }) => name).sort();
  const file = names.find((name) => name.toLowerCase() === "skill.md");
  if (!file) throw new Problem("It has no SKILL.md. Add one.");

  const path = join(folder, file);
  const document = await readDocument(dir, path);
  const name = (readTextField(document, "name") ?? basename(folder)).toLowerCase().replace(/\s+/g, "-");
  if (name.length > MAX_NAME_LENGTH) throw new Problem(`Its name is over ${MAX_NAME_LENGTH} characters. Shorten it.`);
  const description = readTextField(document, "description");
  if (!description) throw new Problem("It has no description. Begin SKILL.md with front matter that gives one.");
  const manual = readBooleanField(document, "disable-model-invocation");
  return [{ name, description, path, source: dir.source, manual, notice: document.notice }];
}
