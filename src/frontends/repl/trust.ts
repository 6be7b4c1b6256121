import type { OpenProject, Project, ProjectOptions } from "../../agent/project.ts";
import { Problem } from "../../core/errors.ts";
import { printable } from "../terminal/text.ts";

/** Opens the project, first asking whether to trust whatever its config wants beyond the harmless. */
export async function openWithTrust(openProject: OpenProject, options: ProjectOptions): Promise<Project> {
  const project = openProject(options);
  const trust = project.operations.find((operation) => operation.names.cli === "trust");
  if (project.untrusted.length === 0 || !trust) return project;

  const { confirm, isCancel } = await import("@clack/prompts");
  const wanted = project.untrusted.map((line) => `  ${printable(line)}\n`).join("");
  process.stdout.write(`This project's config asks for:\n${wanted}`);
  const answer = await confirm({ message: "Trust these settings?", initialValue: false });
  if (isCancel(answer)) throw new Problem("Nothing was trusted or run.");
  if (!answer) return project;

  await project.invoke(trust, {});
  await project.close();
  return openProject(options);
}
