import { expect, test } from "bun:test";
import { join } from "node:path";
import { call, DONE } from "../../../support/bmo.ts";
import { lacks } from "../../../support/programs.ts";
import { SSHD, sandboxToml, setUpIn, startSshd } from "../../../support/sandbox.ts";
import { scratch } from "../../../support/scratch.ts";

test.skipIf(process.platform !== "linux" || lacks(SSHD, "ssh", "bwrap"))(
  "over ssh, the user's skills are read on this machine and the project's on the host",
  async () => {
    const here = scratch({ ".agents/skills/mine/SKILL.md": "---\ndescription: Mine\n---\nBODY" });
    const there = scratch({ ".bmo/skills/theirs/SKILL.md": "---\ndescription: On the host\n---\n" });
    const steps = [call("view", { file_path: join(here, ".agents/skills/mine/SKILL.md") }), DONE];
    using user = setUpIn({ settings: {} }, steps);
    Object.assign(user.env, { HOME: here, BMO_GLOBAL_CONFIG: join(user.home, ".config/bmo") });
    using host = await startSshd({ home: scratch(), mounts: ["--bind", there, user.cwd, "--tmpfs", here] });
    user.configure(sandboxToml(host.settings));
    await user.run();
    expect(user.results()[0]).toContain("BODY");
    expect(user.server.requests[0].system).toContain("On the host");
  },
);
