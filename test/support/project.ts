// This file opens a session inside the test's own process, for tests that call operations directly.

import { openProject } from "../../src/app.ts";
import { setUp } from "./bmo.ts";

/** A user with a new session open in this process, as a front end has it. */
export async function openSession(...setting: Parameters<typeof setUp>) {
  const user = setUp(...setting);
  const open = () => openProject({ folder: user.cwd, env: user.env, autoApprove: true });
  const project = open();
  const { session_id: session } = await project.invoke(project.control.open, {});
  const updates = [];
  const stopFollowing = project.follow(session, "now", (update) => updates.push(update));
  const named = (name) => project.operations.find((each) => each.names.slash?.split(/ [<[]/)[0] === name);

  return {
    ...user,
    project,
    session,
    /** This opens the same project again, as another process would. */
    open,
    named,
    control: (name, input = {}, signal = undefined) =>
      project.invoke(project.control[name], input, { session, signal }),
    async slash(name, input = {}, signal = undefined) {
      const output = await project.invoke(named(name), input, { session, signal });
      return { output, text: named(name).render(output), exitCode: named(name).exitCode?.(output) };
    },
    /** The data of every update of one type so far. */
    seen: (type) => updates.filter((update) => update.type === type).map((update) => update.data),
    async [Symbol.asyncDispose]() {
      stopFollowing();
      await project.close();
      user.server.stop();
    },
  };
}
