import { expect, test } from "bun:test";
import { openProject } from "../../../../src/app.ts";
import { scratch } from "../../../support/scratch.ts";

const read = async () => "";
const write = async () => {};

test.each([
  ["both", { read, write }, {}, "editor"],
  ["only reads", { read }, {}, "disk"],
  ["nothing", {}, {}, "disk"],
  ["both, in staged mode", { read, write }, { options: { sandbox_mode: "staged" } }, "staged"],
])("under an editor that offers %s, the status is live and says where edits go", async (_, buffers, flags, edits) => {
  const project = openProject({ folder: scratch(), env: { HOME: scratch() }, buffers, flags });
  const status = project.operations.find(({ names }) => names.slash === "zed");
  expect(await project.invoke(status, {})).toMatchObject({ source: "live", edits });
  await project.close();
});
