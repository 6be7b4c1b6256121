// The setting that says which checks a change calls for.
import * as v from "valibot";
import { nonEmptyText, seconds } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";

const someText = v.pipe(v.array(nonEmptyText), v.nonEmpty("must not be empty"));

const Contract = v.object({ paths: someText, checks: someText, timeout: v.optional(seconds, 600) });

export type Contract = v.InferOutput<typeof Contract>;

export const contractsSetting = defineSetting({
  key: "contracts",
  schema: v.optional(v.array(Contract), []),
  traits: { contracts: ["safety", "additive", "shellCommand", "guard"] },
});
