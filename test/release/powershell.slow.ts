import { describe } from "bun:test";
import { join } from "node:path";
import { repository } from "../../scripts/binary.ts";
import { lacks } from "../support/programs.ts";
import { testInstaller } from "./installers.ts";

describe.skipIf(lacks("pwsh", "tar", "python3"))("install.ps1", () => {
  testInstaller(["pwsh", "-NoProfile", "-File", join(repository, "scripts/install.ps1")], "bmo.exe");
});
