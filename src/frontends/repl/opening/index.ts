import type { OpenProject, Project } from "../../../api/index.ts";
import { UsageProblem } from "../../../core/errors.ts";
import type { ReplLaunch } from "../../terminal/launch.ts";

/** Opens the project, first asking whatever must be asked: whether to trust its config, and which model to use. */
export async function openAtTerminal(openProject: OpenProject, launch: ReplLaunch): Promise<Project> {
  let project = openProject(launch.options);
  try {
    for (const step of [settleTrust, settleModel]) {
      const hasChanged = await step(project, launch);
      if (!hasChanged) continue;
      await project.close();
      project = openProject(launch.options);
    }
    return project;
  } catch (error) {
    await project.close();
    throw error;
  }
}

async function settleTrust(project: Project): Promise<boolean> {
  if (project.untrusted.length === 0) return false;
  const { askTrust } = await import("./trust.ts");
  if (!(await askTrust(project.untrusted))) return false;
  await project.invoke(project.operation("trustProject"), {});
  return true;
}

async function settleModel(project: Project, { settings }: ReplLaunch): Promise<boolean> {
  if (settings.model !== undefined) return false;
  const connect = project.operation("connectProvider");
  const { offers = [], has_model } = await project.invoke(connect, {});
  if (has_model || (await canOpen(project, settings))) return false;
  const { guideFirstRun } = await import("./first-run.ts");
  await guideFirstRun({ project, connect }, offers);
  return true;
}

/** A continued session or an agent may bring a model of its own. */
async function canOpen(project: Project, settings: ReplLaunch["settings"]): Promise<boolean> {
  try {
    await project.open(settings);
    return true;
  } catch (error) {
    if (error instanceof UsageProblem) return false;
    throw error;
  }
}
