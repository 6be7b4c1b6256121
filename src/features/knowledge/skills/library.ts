import { basename, join } from "node:path";
import type { AgentRuntime } from "../../../agent/index.ts";
import type { Place } from "../../../core/effect.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { listFoldersDown } from "../../../core/paths.ts";
import { findDenial, isConcealed, listSkillFolders } from "../../../policy/paths.ts";
import { switchField, textField } from "../../../workspace/front-matter.ts";
import { entriesOn, firstOfEachName, isMarkdown, readDocument, type Shelf } from "../../../workspace/shelf.ts";

const PROJECT_SHELVES = [".bmo/skills", ".agents/skills", ".claude/skills"];
const MAX_NAME_LENGTH = 64;

export interface Skill {
  name: string;
  description: string;
  /** Of its SKILL.md. */
  path: string;
  source: Shelf["source"];
  /** Only the user starts it, so the model is not told of it. */
  manual: boolean;
  /** Why its description may be garbled. */
  notice?: string;
}

export interface Library {
  skills: Skill[];
  broken: { path: string; cause: string }[];
}

/** The user's own come first, then the project's from the working folder up. */
export async function findSkills({ rules, workspace, ownFiles }: AgentRuntime): Promise<Library> {
  const isDenied = (place: Place): boolean => findDenial(place, rules) !== undefined;
  const conceals = (place: Place): boolean => isConcealed(place, rules);
  const own = listSkillFolders(rules);
  const inProject = listFoldersDown(workspace.root, workspace.cwd)
    .reverse()
    .flatMap((folder) => PROJECT_SHELVES.map((name) => join(folder, name)))
    .filter((folder) => !own.includes(folder));
  const shelves = [
    ...own.map((folder): Shelf => ({ folder, source: "user", workspace: ownFiles, isConcealed: isDenied })),
    ...inProject.map((folder): Shelf => ({ folder, source: "project", workspace, isConcealed: conceals })),
  ];
  const found = await Promise.all(shelves.map(skillsOn));
  return {
    skills: firstOfEachName(found.flatMap(({ skills }) => skills)),
    broken: found.flatMap(({ broken }) => broken),
  };
}

async function skillsOn(shelf: Shelf): Promise<Library> {
  const library: Library = { skills: [], broken: [] };
  function noteBroken(path: string, error: unknown): [] {
    library.broken.push({ path, cause: getErrorMessage(error) });
    return [];
  }
  const entries = await entriesOn(shelf).catch((error) => noteBroken(shelf.folder, error));
  for (const entry of entries) {
    library.skills.push(...(await skillAt(shelf, entry).catch((error) => noteBroken(entry, error))));
  }
  return library;
}

/** None for a file that was never meant as a skill. */
async function skillAt(shelf: Shelf, folder: string): Promise<Skill[]> {
  const { files } = shelf.workspace;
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
  const document = await readDocument(shelf, path);
  const name = (textField(document, "name") ?? basename(folder)).toLowerCase().replace(/\s+/g, "-");
  if (name.length > MAX_NAME_LENGTH) throw new Problem(`Its name is over ${MAX_NAME_LENGTH} characters. Shorten it.`);
  const description = textField(document, "description");
  if (!description) throw new Problem("It has no description. Begin SKILL.md with front matter that gives one.");
  const manual = switchField(document, "disable-model-invocation");
  return [{ name, description, path, source: shelf.source, manual, notice: document.notice }];
}
